"""A net's bits as places in terms, so that slicing and joining wires makes no term."""

from functools import cache
from typing import TypeAlias

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.terms import FALSE, TRUE, Term, constant, field, fresh, ite, join, wrap

Bit: TypeAlias = int | tuple[Term, int]
Vector: TypeAlias = tuple[Bit, ...]  # the lowest first
_CHUNK = 32


def bits_of(term: Term, count: int) -> Vector:
    own = _own_bits(term)
    return resized(own, count, term.lo < 0)


def resized(bits: Vector, count: int, signed: bool) -> Vector:
    return bits[:count] + (bits[-1] if signed and bits else 0,) * (count - len(bits))


@cache
def _own_bits(term: Term) -> Vector:
    kind, count = term.kind, term.bits
    if kind is kinds.CONSTANT:
        return tuple(term.lo >> place & 1 for place in range(count))
    if kind is kinds.DROP:
        return bits_of(term.args[0], term.detail[0] + count)[term.detail[0] :]
    if kind is kinds.WRAP:
        return bits_of(term.args[0], count)
    if kind is kinds.JOIN:
        return (bits_of(term.args[1], term.detail[0]) + bits_of(term.args[0], count))[:count]
    return tuple((term, place) for place in range(count))


def unknown(name: str, count: int) -> Vector:
    sizes = (min(_CHUNK, count - start) for start in range(0, count, _CHUNK))
    parts = [(fresh(name, 0, (1 << size) - 1), size) for size in sizes]
    return tuple((term, place) for term, size in parts for place in range(size))


@cache
def word(bits: Vector, signed: bool = False) -> Term:
    end = len(bits)
    while end > 1 and bits[end - 1] == bits[end - 2]:
        end -= 1
    if not end or bits[-1] == 0:
        end, signed = end - 1, False
    elif end < len(bits) and not signed:
        return wrap(word(bits, True), len(bits))
    parts, start = [], 0
    while start < end:
        part, size = _run(bits, start, end, signed)
        parts.append((part, size))
        start += size
    result = parts.pop()[0] if parts else FALSE
    for part, size in reversed(parts):
        result = join(result, part, size)
    return result


def _run(bits: Vector, start: int, end: int, signed: bool) -> tuple[Term, int]:
    """Constant bits, or consecutive bits of one term with any copies of the last."""
    first, stop = bits[start], start + 1
    if isinstance(first, int):
        value = first
        while stop < end and isinstance(bit := bits[stop], int):
            value, stop = value | bit << stop - start, stop + 1
        return wrap(constant(value), stop - start, signed and stop == end), stop - start
    term, place = first
    while stop < end and bits[stop] == (term, place + stop - start):
        stop += 1
    size = stop - start
    while stop < end and bits[stop] == bits[stop - 1]:
        stop += 1
    if stop == end and signed:
        return field(term, place, size, True), stop - start
    return wrap(field(term, place, size, stop - start > size), stop - start), stop - start


def seems_signed(bits: Vector, otherwise: bool = False) -> bool:
    """Where either reading would be right, the one that gives the simpler term."""
    top = bits[-1]
    if len(bits) == 1 or top == 0:
        return False
    if isinstance(top, tuple) and top != bits[-2] and top[1] == top[0].bits - 1:
        return top[0].lo < 0
    return top == bits[-2] or otherwise


def chosen(condition: Term, then: Vector, otherwise: Vector) -> Vector:
    """A field at a time, so that lanes stay apart and what is equal in both stays as it is."""
    if condition is TRUE or condition is FALSE or then == otherwise:
        return otherwise if condition is FALSE else then
    cuts = [n for n in range(1, len(then)) if _is_boundary(then, otherwise, n)]
    result: Vector = ()
    for start, stop in zip([0, *cuts], [*cuts, len(then)], strict=True):
        a, b = then[start:stop], otherwise[start:stop]
        signed = any(seems_signed(n) and not isinstance(n[-1], int) for n in (a, b))
        result += bits_of(ite(condition, word(a, signed), word(b, signed)), stop - start)
    return result


def _is_boundary(a: Vector, b: Vector, place: int) -> bool:
    """Whether each side has a constant there or starts a new term, and one of them does."""
    starts = False
    for bits in (a, b):
        bit, below = bits[place], bits[place - 1]
        if isinstance(bit, tuple):
            if bit == below or below == (bit[0], bit[1] - 1):
                return False
            starts |= isinstance(below, tuple) or a[place - 1] == b[place - 1]
    return starts
