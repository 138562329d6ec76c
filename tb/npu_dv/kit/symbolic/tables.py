"""Any function of a few small integers, as a table of what it really gives."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from npu_dv.kit.logic.evaluation import evaluate
from npu_dv.kit.logic.terms import Kind, Term, constant, ite, lt, node, select
from npu_dv.kit.logic.walking import ordered
from npu_models.numerics.arrays import Array

_DEEPEST = 64  # steps back from the operands in which to look for fewer values
_LONGEST_WRITTEN = 1 << 12  # a table of more is written out only if a solver asks for it


def size_of(keys: Sequence[Term]) -> int:
    return math.prod(key.hi - key.lo + 1 for key in keys)


def keys_of(operands: Sequence[Term]) -> list[Term]:
    """The terms that decide the operands, and that have the fewest values together."""
    places = {term: n for n, term in enumerate(ordered(*operands))}
    front = {term for term in operands if term.value is None}
    best = sorted(front, key=places.__getitem__)
    for _ in range(_DEEPEST):
        if (
            last := max((n for n in front if n.args), key=places.__getitem__, default=None)
        ) is None:
            break
        front = front - {last} | {term for term in last.args if term.value is None}
        if size_of(list(front)) <= size_of(best):
            best = sorted(front, key=places.__getitem__)
    return best


def columns(operands: Sequence[Term], keys: Sequence[Term]) -> list[Array]:
    """Their values in each row of the table."""
    grid = np.indices([key.hi - key.lo + 1 for key in keys]).reshape(len(keys), size_of(keys))
    given = {
        key: (row if key.signed_bits < 63 else row.astype(object)) + key.lo
        for key, row in zip(keys, grid, strict=True)
    }
    return evaluate(operands, given)


def _written(row: Term, numbers: Array) -> Term:
    starts = [0, *(np.flatnonzero(numbers[1:] != numbers[:-1]) + 1).tolist()]
    if 4 * len(starts) > len(numbers):
        return select(row, numbers.tolist())

    def among(starts: list[int]) -> Term:
        if not (half := len(starts) // 2):
            return constant(numbers[starts[0]])
        return ite(lt(row, starts[half]), among(starts[:half]), among(starts[half:]))

    return among(starts)


_CONTENTS: dict[str, Array] = {}  # by their hash, which is a term's detail
TABLE = Kind(
    "table",
    lambda term, row: _CONTENTS[term.detail].take(row, mode="clip"),
    lambda solver, term, row: solver.vector(_written(row, _CONTENTS[term.detail]), term.bits),
)


def looked_up(keys: Sequence[Term], numbers: Array) -> Term:
    row = constant(0)
    for key in keys:
        row = row * (key.hi - key.lo + 1) + (key - key.lo)
    if numbers.dtype == object or np.count_nonzero(numbers[1:] != numbers[:-1]) < _LONGEST_WRITTEN:
        return _written(row, numbers)
    detail = f"{numbers.dtype} {hashlib.sha256(numbers.tobytes()).hexdigest()}"
    _CONTENTS[detail] = numbers
    return node(TABLE, (row,), int(numbers.min()), int(numbers.max()), detail)
