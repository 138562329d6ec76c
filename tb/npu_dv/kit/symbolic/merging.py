"""Runs code each way that it can go, and makes one state and one result of them.

Ways that cannot be merged, such as one that returns and one that goes on, stay apart until the
statement or the call around them ends.
"""

import copy
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.terms import FALSE, Term, any_of, ite
from npu_dv.kit.symbolic import reals
from npu_dv.kit.symbolic.aliases import entangle
from npu_dv.kit.symbolic.array import Form, Symbolic, is_number, lift
from npu_dv.kit.symbolic.casting import cast
from npu_dv.kit.symbolic.dtypes import BOOL, FLOAT64, OBJECT, DType, each, fits, is_float
from npu_dv.kit.symbolic.partial import Masked
from npu_dv.kit.symbolic.state import UNBOUND, State, put
from npu_dv.kit.symbolic.ways import Way, decide, explore
from npu_models.numerics.arrays import Array


class _UnlikeError(Exception):
    """These values have no one form."""


def _is_part_of(part: Term, whole: Term) -> bool:
    pending = [whole]
    while pending and (term := pending.pop()) is not part:
        pending += term.args if term.kind is kinds.OR and term.is_truth else ()
    return term is part


def _choice(guard: Term, a: Term, b: Term) -> Term:
    """`if wrong.any(): x = np.where(wrong, 0, x)` must not tie each lane to all the others."""
    if a.kind is kinds.ITE and a.args[2] is b and _is_part_of(a.args[0], guard):
        return a
    return ite(guard, a, b)


def common_type(values: Sequence[Symbolic]) -> tuple[DType, Form] | None:
    """One in which each keeps its value, and its behaviour as far as ufuncs.py checks."""
    types, forms = {x.dtype for x in values}, {x.form for x in values}
    if len({x.shape for x in values}) > 1:
        return None
    if len(types) == len(forms) == 1:
        return types.pop(), forms.pop()
    if values[0].ndim:
        return None
    if forms == {Form.PYTHON} and types == {BOOL, OBJECT}:
        return OBJECT, Form.PYTHON
    typed = {x.dtype for x in values if x.form is not Form.PYTHON}
    if FLOAT64 in types and all(n == FLOAT64 or not is_float(n) for n in types):
        exact = all(reals.is_exact_float(x.term) for x in values if x.dtype != FLOAT64)
        return (FLOAT64, Form.EITHER) if exact and typed <= {FLOAT64} else None
    if len(typed) != 1 or any(map(is_float, types)):
        return None
    if all(fits(x.term, *typed).value for x in values):
        return typed.pop(), Form.EITHER if forms - {Form.ARRAY, Form.SCALAR} else Form.SCALAR
    return None


class _Merger:
    def __init__(self, guards: Sequence[Term], old: dict[int, Any], *, trying: bool) -> None:
        self.guards, self.old, self.trying = guards, old, trying
        self.made: dict[int, tuple[list[int], Any]] = {}

    def terms(self, arrays: Sequence[Array]) -> Array:
        result = arrays[-1]
        for guard, array in zip(self.guards[-2::-1], arrays[-2::-1], strict=True):
            if not self.trying and not (array == result).all():
                result = each(partial(_choice, guard), array, result)
        return result.copy()

    def values(self, values: Sequence[Any]) -> Any:
        first = next((x for x in values if x is not UNBOUND), UNBOUND)
        values = [first if x is UNBOUND else x for x in values]
        if all(x is first for x in values):
            return first
        kind: Any = type(first)
        if kind in (int, str, range) and all(type(x) is kind and x == first for x in values):
            return first
        if any(isinstance(x, Enum) for x in values):  # as a number it would lose its identity
            raise _UnlikeError
        if all(map(is_number, values)):
            return self._numbers(values)
        if any(type(x) is not kind for x in values):
            raise _UnlikeError
        if isinstance(first, tuple):
            return getattr(kind, "_make", kind)(self.members(values))
        return self._mutable(values)

    def members(self, values: Sequence[Any]) -> Any:
        if isinstance(values[0], dict):
            if any(list(x) != list(values[0]) for x in values):
                raise _UnlikeError
            return {name: self.values([x[name] for x in values]) for name in values[0]}
        if any(len(x) != len(values[0]) for x in values):
            raise _UnlikeError
        return [self.values(column) for column in zip(*values, strict=True)]

    def _mutable(self, values: Sequence[Any]) -> Any:
        """Only new objects, and only if the same names share them on each way."""
        first, identities = values[0], [id(x) for x in values]
        if known := next((self.made[n] for n in identities if n in self.made), None):
            if known[0] != identities:
                raise _UnlikeError
            return known[1]
        is_record = isinstance(first, Masked) or hasattr(first, "__dataclass_fields__")
        is_record = is_record and hasattr(first, "__dict__") and not isinstance(first, type)
        if not (is_record or type(first) in (list, dict)) or self.old.keys() & identities:
            raise _UnlikeError
        result = copy.copy(first)
        self.made |= dict.fromkeys(identities, (identities, result))
        if is_record:
            vars(result).update(self.members([vars(x) for x in values]))
        else:
            put(result, self.members(values))
        return result

    def _numbers(self, values: Sequence[Any]) -> Symbolic:
        lifted = [lift(x) for x in values]
        if (common := common_type(lifted)) is None:
            raise _UnlikeError
        result = Symbolic(self.terms([cast(x, common[0]).terms for x in lifted]), *common)
        if result.form is Form.ARRAY and not self.trying:
            entangle(result, *lifted)
            if any(isinstance(x, np.ndarray) and id(x) in self.old for x in values):
                result.terms.flags.writeable = False
        return result

    def ways(self, ways: Sequence[Way], state: State) -> Any:
        """Arrays come first, as any other value may be a view of one."""
        if len(ways) > 1 and any(way.error for way in ways):
            raise _UnlikeError
        columns = zip(state.holders, zip(*(way.state for way in ways), strict=True), strict=True)
        for holder, held in sorted(columns, key=lambda column: not hasattr(column[0], "shape")):
            if isinstance(holder, Symbolic):
                value = self.terms(held)
            elif isinstance(holder, np.ndarray | set | bytearray):
                forms = [x.tobytes() if isinstance(x, np.ndarray) else x for x in held]
                if any(form != forms[0] for form in forms):
                    raise _UnlikeError
                value = held[0]
            else:
                value = self.members(held) if hasattr(holder, "__len__") else self.values(held)
            if not self.trying:
                put(holder, value)
        return self.values([way.value for way in ways])


def _are_alike(ways: Sequence[Way], state: State) -> bool:
    try:
        _Merger([FALSE] * len(ways), state.seen, trying=True).ways(ways, state)
    except _UnlikeError:
        return False
    return True


def _groups(ways: list[Way], state: State) -> list[list[Way]]:
    """One that raises comes first, as it may end everything."""
    if _are_alike(ways, state):
        return [ways]
    groups: list[list[Way]] = []
    for way in ways:
        if group := next((n for n in groups if _are_alike([*n, way], state)), None):
            group.append(way)
        else:
            groups.append([way])
    return sorted(groups, key=lambda group: group[0].error is None)


def merged(run: Callable[[], Any], state: State | None = None) -> Any:
    """What it returns, on all of its ways at once."""
    if state is None and not (state := State(run)).can_rewind:
        return run()
    ways = explore(run, state.rewound)
    if ways[0].state is not None:
        *others, ways = _groups(ways, state)
        taken = (group for group in others if decide(any_of(*(n.condition for n in group))))
        ways = next(taken, ways)
        ways[0].value = _Merger([n.guard for n in ways], state.seen, trying=False).ways(ways, state)
    if ways[0].error:
        raise ways[0].error
    return ways[0].value


def one_of(condition: Term, a: Any, b: Any) -> Any:
    return merged(lambda: a if decide(condition) else b)
