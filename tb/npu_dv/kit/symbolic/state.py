"""Whatever a piece of code can change: so that it can run again, and its ways be merged."""

import dis
import functools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from npu_dv.kit.bench.user_code import is_theirs
from npu_dv.kit.symbolic.array import Form, Partial, Symbolic

UNBOUND = object()
_ATOMS = {int, float, bool, str, bytes, type(None), range, ModuleType, np.ufunc}
_LIBRARIES = {"npu_dv", "numpy", "builtins", "abc", "enum", "typing", "pathlib", "logging"}


@dataclass
class _Global:
    names: dict[str, Any]
    name: str


@dataclass
class _Slot:
    owner: Any
    name: str


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def contents(holder: Any) -> Any:
    if isinstance(holder, CellType):
        try:
            return holder.cell_contents
        except ValueError:
            return UNBOUND
    if isinstance(holder, _Global):
        return holder.names.get(holder.name, UNBOUND)
    if isinstance(holder, _Slot):
        return getattr(holder.owner, holder.name, UNBOUND)
    if isinstance(holder, Symbolic):
        return holder.terms.copy()
    return dict(holder) if isinstance(holder, dict) else holder.copy()


def put(holder: Any, value: Any) -> None:
    if isinstance(holder, CellType):
        holder.cell_contents = value
        if value is UNBOUND:
            del holder.cell_contents
    elif isinstance(holder, _Global):
        holder.names[holder.name] = value
        if value is UNBOUND:
            del holder.names[holder.name]
    elif isinstance(holder, _Slot):
        object.__setattr__(holder.owner, holder.name, value)
        if value is UNBOUND:
            object.__delattr__(holder.owner, holder.name)
    elif isinstance(holder, Symbolic | np.ndarray):
        getattr(holder, "terms", holder)[...] = value
    else:
        holder.clear()
        (holder.update if isinstance(holder, dict | set) else holder.extend)(value)


@functools.cache
def _globals_of(code: CodeType) -> dict[str, bool]:
    """Those that it names, and whether it assigns them."""
    found = dict.fromkeys(code.co_names, False)
    for inner in code.co_consts:
        for name, assigns in _globals_of(inner).items() if isinstance(inner, CodeType) else ():
            found[name] = found.get(name, False) or assigns
    stores = (n.argval for n in dis.get_instructions(code) if n.opname == "STORE_GLOBAL")
    return found | dict.fromkeys(stores, True)


class State:
    """The holders that can be reached from a function, and what they held at first."""

    def __init__(self, root: Any) -> None:
        self.holders: list[Any] = []
        self.seen: dict[int, Any] = {}
        self.can_rewind = True
        pending = [root]
        while pending:
            if type(x := pending.pop()) not in _ATOMS and id(x) not in self.seen:
                self.seen[id(x)] = x
                pending += self._within(x)
        self.first = [contents(holder) for holder in self.holders]

    def _within(self, x: Any) -> Any:
        if isinstance(x, Symbolic):
            self.holders += [x] * (x.form is Form.ARRAY and x.terms.flags.writeable)
        elif isinstance(x, np.ndarray):
            self.holders += [x] * x.flags.writeable
        elif isinstance(x, CellType | _Global | _Slot):
            self.holders.append(x)
            return [contents(x)]
        elif isinstance(x, tuple | list | dict | set | deque | bytearray):
            self.holders += [x] * (not isinstance(x, tuple))
            inner = x.values() if isinstance(x, dict) else x
            return () if set(map(type, inner)) <= _ATOMS else inner
        elif isinstance(x, FunctionType):
            return self._of_function(x)
        elif isinstance(x, MethodType):
            return x.__self__, x.__func__
        elif isinstance(x, functools.partial):
            return x.func, *x.args, *x.keywords.values()
        elif isinstance(x, Iterator):
            self.can_rewind = False
        elif isinstance(x, type):
            own = [n for n in x.__mro__ if _package(n) not in (*_LIBRARIES, "npu_models")]
            return [v for n in own for name, v in vars(n).items() if not name.startswith("__")]
        elif isinstance(x, Partial) or _package(type(x)) not in _LIBRARIES:
            slots = (n for kind in type(x).__mro__ for n in vars(kind).get("__slots__", ()))
            held = (_Slot(x, name) for name in slots if not name.startswith("__"))
            return getattr(x, "__dict__", None), type(x), *held
        elif isinstance(getattr(x, "__self__", None), list | dict | set | deque | np.ndarray):
            return [x.__self__]
        return ()

    def _of_function(self, function: FunctionType) -> Iterator[Any]:
        yield from function.__closure__ or ()
        yield from function.__defaults__ or ()
        if is_theirs(function.__code__.co_filename):
            names = function.__globals__
            for name, assigns in _globals_of(function.__code__).items():
                yield _Global(names, name) if assigns else names.get(name)

    def rewound(self) -> list[Any]:
        """What the holders held until now."""
        held = [contents(holder) for holder in self.holders]
        self.put(self.first)
        return held

    def put(self, held: list[Any]) -> None:
        for holder, value in zip(self.holders, held, strict=True):
            put(holder, value)
