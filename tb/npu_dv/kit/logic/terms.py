"""Terms: whole numbers that never overflow, with bounds. Equal terms are one object.

The builders fold constants, and drop what the bounds make needless. A truth value is 0 or 1.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from npu_dv.kit.logic.kinds import ADD as ADD
from npu_dv.kit.logic.kinds import AND as AND
from npu_dv.kit.logic.kinds import CONSTANT as CONSTANT
from npu_dv.kit.logic.kinds import DIVIDE as DIVIDE
from npu_dv.kit.logic.kinds import DROP as DROP
from npu_dv.kit.logic.kinds import EQUAL as EQUAL
from npu_dv.kit.logic.kinds import INVERT as INVERT
from npu_dv.kit.logic.kinds import ITE as ITE
from npu_dv.kit.logic.kinds import JOIN as JOIN
from npu_dv.kit.logic.kinds import LESS as LESS
from npu_dv.kit.logic.kinds import MULTIPLY as MULTIPLY
from npu_dv.kit.logic.kinds import OR as OR
from npu_dv.kit.logic.kinds import REMAINDER as REMAINDER
from npu_dv.kit.logic.kinds import SELECT as SELECT
from npu_dv.kit.logic.kinds import SHIFT_LEFT as SHIFT_LEFT
from npu_dv.kit.logic.kinds import SHIFT_RIGHT as SHIFT_RIGHT
from npu_dv.kit.logic.kinds import SUBTRACT as SUBTRACT
from npu_dv.kit.logic.kinds import VARIABLE as VARIABLE
from npu_dv.kit.logic.kinds import WRAP as WRAP
from npu_dv.kit.logic.kinds import XOR as XOR
from npu_dv.kit.logic.kinds import Kind as Kind

LONGEST_SHIFT = 1 << 17
_DEEPEST_FACT = 6
Like: TypeAlias = "Term | int"


class Term:
    __slots__ = ("args", "detail", "hi", "kind", "lo")

    def __init__(self, kind: Kind, args: tuple["Term", ...], lo: int, hi: int, detail: Any) -> None:
        self.kind, self.args, self.lo, self.hi, self.detail = kind, args, lo, hi, detail

    @property
    def value(self) -> int | None:
        return self.lo if self.lo == self.hi else None

    @property
    def bits(self) -> int:
        """In two's complement if it can be negative."""
        return max(1, self.hi.bit_length()) if self.lo >= 0 else self.signed_bits

    @property
    def signed_bits(self) -> int:
        return max(self.hi, ~self.lo).bit_length() + 1

    @property
    def is_truth(self) -> bool:
        return self.lo >= 0 and self.hi <= 1

    def __repr__(self) -> str:
        name = self.detail[0] if self.kind is VARIABLE else self.kind.name
        return str(self.lo) if self.kind is CONSTANT else f"<{name} {self.lo}..{self.hi}>"

    def __bool__(self) -> bool:
        raise TypeError("a term is neither true nor false; compare it with TRUE, or use ite")

    def __add__(self, other: Like) -> "Term":
        return add(self, other)

    def __radd__(self, other: int) -> "Term":
        return add(other, self)

    def __sub__(self, other: Like) -> "Term":
        return subtract(self, other)

    def __rsub__(self, other: int) -> "Term":
        return subtract(other, self)

    def __mul__(self, other: Like) -> "Term":
        return multiply(self, other)

    def __rmul__(self, other: int) -> "Term":
        return multiply(other, self)

    def __floordiv__(self, other: Like) -> "Term":
        return divide(self, other)

    def __rfloordiv__(self, other: int) -> "Term":
        return divide(other, self)

    def __mod__(self, other: Like) -> "Term":
        return remainder(self, other)

    def __rmod__(self, other: int) -> "Term":
        return remainder(other, self)

    def __lshift__(self, other: Like) -> "Term":
        return shift_left(self, other)

    def __rlshift__(self, other: int) -> "Term":
        return shift_left(other, self)

    def __rshift__(self, other: Like) -> "Term":
        return shift_right(self, other)

    def __rrshift__(self, other: int) -> "Term":
        return shift_right(other, self)

    def __and__(self, other: Like) -> "Term":
        return and_(self, other)

    def __rand__(self, other: int) -> "Term":
        return and_(other, self)

    def __or__(self, other: Like) -> "Term":
        return or_(self, other)

    def __ror__(self, other: int) -> "Term":
        return or_(other, self)

    def __xor__(self, other: Like) -> "Term":
        return xor(self, other)

    def __rxor__(self, other: int) -> "Term":
        return xor(other, self)

    def __neg__(self) -> "Term":
        return subtract(0, self)

    def __invert__(self) -> "Term":
        return self.args[0] if self.kind is INVERT else node(INVERT, (self,), ~self.hi, ~self.lo)


_MADE: dict[Any, Term] = {}
_SERIAL = itertools.count()


def node(kind: Kind, args: Sequence[Term], lo: int, hi: int, detail: Any = ()) -> Term:
    if lo == hi:
        return constant(lo)
    key = kind, *args, detail
    if (found := _MADE.get(key)) is None:
        found = _MADE[key] = Term(kind, tuple(args), lo, hi, detail)
    return found


def constant(x: Like) -> Term:
    """A term stays as it is."""
    if isinstance(x, Term):
        return x
    if (found := _MADE.get(x := int(x))) is None:
        found = _MADE[x] = Term(CONSTANT, (), x, x, ())
    return found


FALSE, TRUE = constant(0), constant(1)


def variable(name: str, lo: int, hi: int) -> Term:
    if (lo := int(lo)) > (hi := int(hi)):
        raise ValueError(f"{name} has no value from {lo} to {hi}")
    return node(VARIABLE, (), lo, hi, (name, lo, hi))


def fresh(name: str, lo: int, hi: int) -> Term:
    return variable(f"{name}#{next(_SERIAL)}", lo, hi)


def _pair(a: Like, b: Like) -> tuple[Term, Term]:
    """With any constant on the right."""
    a, b = constant(a), constant(b)
    return (b, a) if a.kind is CONSTANT else (a, b)


def add(a: Like, b: Like) -> Term:
    a, b = _pair(a, b)
    if a.kind is ADD and b.kind is CONSTANT and a.args[1].kind is CONSTANT:
        a, b = a.args[0], constant(a.args[1].lo + b.lo)
    return a if b is FALSE else node(ADD, (a, b), a.lo + b.lo, a.hi + b.hi)


def subtract(a: Like, b: Like) -> Term:
    a, b = constant(a), constant(b)
    if b.kind is CONSTANT:
        return add(a, -b.lo)
    if a is FALSE and b.kind is SUBTRACT and b.args[0] is FALSE:
        return b.args[1]
    return FALSE if a is b else node(SUBTRACT, (a, b), a.lo - b.hi, a.hi - b.lo)


def _exponent(x: Term) -> Term | None:
    """Of a power of two."""
    if x.kind is CONSTANT and x.lo > 0 and x.lo.bit_count() == 1:
        return constant(x.lo.bit_length() - 1)
    if x.kind is SHIFT_LEFT and (own := _exponent(x.args[0])) is not None:
        return x.args[1] + own
    return None


def multiply(a: Like, b: Like) -> Term:
    a, b = _pair(a, b)
    for x, y in ((a, b), (b, a)):
        if (exponent := _exponent(y)) is not None:
            return x << exponent
        if y.is_truth:
            return ite(y, x, 0)
    if b.value == -1:
        return -a
    ends = [x * y for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    return node(MULTIPLY, (a, b), max(0, min(ends)) if a is b else min(ends), max(ends))


def divide(a: Like, b: Like) -> Term:
    """Rounds down."""
    a, b = constant(a), constant(b)
    if (exponent := _exponent(b)) is not None:
        return a >> exponent
    divisors = [n for n in (b.lo, -1, 0, 1, b.hi) if b.lo <= n <= b.hi]
    ends = [x // y if y else 0 for x in (a.lo, a.hi) for y in divisors]
    return node(DIVIDE, (a, b), min(ends), max(ends))


def remainder(a: Like, b: Like) -> Term:
    """With the divisor's sign."""
    a, b = constant(a), constant(b)
    if _exponent(b) is not None:
        return a & b - 1
    if a.kind is b.kind is CONSTANT:
        return constant(a.lo % b.lo if b.lo else 0)
    if a.lo >= 0 and a.hi < b.lo:
        return a
    return node(REMAINDER, (a, b), min(0, b.lo + 1), max(0, b.hi - 1))


def _bitwise(kind: Kind, a: Term, b: Term) -> Term:
    if a.kind is CONSTANT:
        return constant(kind.evaluate(None, a.lo, b.lo))
    if kind is AND and max(a.lo, b.lo) >= 0:
        return node(kind, (a, b), 0, min(x.hi for x in (a, b) if x.lo >= 0))
    top = 1 << max(a.signed_bits, b.signed_bits) - 1
    lowest = -top if min(a.lo, b.lo) < 0 else max(a.lo, b.lo) * (kind is OR)
    return node(kind, (a, b), lowest, top - 1)


def and_(a: Like, b: Like) -> Term:
    a, b = _pair(a, b)
    if a is b or b.value == -1:
        return a
    if b.kind is CONSTANT and b.lo > 0 and not b.lo & b.lo + 1:
        return wrap(a, b.lo.bit_length())
    return _bitwise(AND, a, b)


def or_(a: Like, b: Like) -> Term:
    a, b = _pair(a, b)
    return a if a is b or b is FALSE else _bitwise(OR, a, b)


def xor(a: Like, b: Like) -> Term:
    a, b = _pair(a, b)
    if a.kind is XOR and a.args[1] is b:
        return a.args[0]
    return FALSE if a is b else a if b is FALSE else _bitwise(XOR, a, b)


def shift_left(x: Like, amount: Like) -> Term:
    x, amount = constant(x), maximum(amount, 0)
    if amount.hi > LONGEST_SHIFT:
        raise OverflowError(f"a left shift may be by more than {LONGEST_SHIFT} bits")
    if amount.kind is CONSTANT:
        return join(x, 0, amount.lo)
    ends = [n << k for n in (x.lo, x.hi) for k in (amount.lo, amount.hi)]
    return node(SHIFT_LEFT, (x, amount), min(ends), max(ends))


def shift_right(x: Like, amount: Like) -> Term:
    x = constant(x)
    amount = minimum(maximum(amount, 0), (1 << x.bits.bit_length()) - 1)
    if amount.kind is CONSTANT:
        return _drop(x, amount.lo)
    ends = [n >> k for n in (x.lo, x.hi) for k in (amount.lo, amount.hi)]
    return node(SHIFT_RIGHT, (x, amount), min(ends), max(ends))


def _drop(x: Term, count: int) -> Term:
    if not (count := min(count, x.signed_bits - 1)):
        return x
    if x.kind is DROP:
        return _drop(x.args[0], count + x.detail[0])
    if x.kind is JOIN:
        (high, low), (bits,) = x.args, x.detail
        return (
            _drop(high, count - bits) if count >= bits else join(high, low >> count, bits - count)
        )
    if x.kind is WRAP and count < x.detail[0]:
        return wrap(_drop(x.args[0], count), x.detail[0] - count, x.detail[1])
    return node(DROP, (x,), x.lo >> count, x.hi >> count, (count,))


def wrap(x: Like, bits: int, signed: bool = False) -> Term:
    """What a register of these bits makes of it."""
    x, lowest = constant(x), -(1 << bits - 1) if signed else 0
    if (turns := x.lo - lowest >> bits) == x.hi - lowest >> bits:
        return x - (turns << bits)
    if x.kind is WRAP and bits <= x.detail[0]:
        return wrap(x.args[0], bits, signed)
    if x.kind is JOIN:
        (high, low), (own,) = x.args, x.detail
        if bits <= own:
            return wrap(low, bits, signed)
        return join(wrap(high, bits - own, signed), low, own)
    return node(WRAP, (x,), lowest, lowest + (1 << bits) - 1, (bits, bool(signed)))


def field(x: Like, offset: int, bits: int, signed: bool = False) -> Term:
    return wrap(_drop(constant(x), offset), bits, signed)


def join(high: Like, low: Like, low_bits: int) -> Term:
    high = constant(high)
    if not low_bits:
        return high
    low = wrap(low, low_bits)
    lo, hi = (high.lo << low_bits) + low.lo, (high.hi << low_bits) + low.hi
    return low if high is FALSE else node(JOIN, (high, low), lo, hi, (low_bits,))


def lt(a: Like, b: Like) -> Term:
    a, b = constant(a), constant(b)
    return FALSE if a is b else node(LESS, (a, b), int(a.hi < b.lo), int(a.lo < b.hi))


def le(a: Like, b: Like) -> Term:
    return not_(lt(b, a))


def eq(a: Like, b: Like) -> Term:
    a, b = _pair(a, b)
    if a is b or a.hi < b.lo or b.hi < a.lo:
        return constant(a is b)
    if a.is_truth and b.kind is CONSTANT:
        return a if b is TRUE else a ^ 1
    return node(EQUAL, (a, b), 0, 1)


def ne(a: Like, b: Like) -> Term:
    return eq(a, b) ^ 1


def not_(condition: Like) -> Term:
    return eq(condition, 0)


def truth(x: Like) -> Term:
    return x if isinstance(x, Term) and x.is_truth else ne(x, 0)


def all_of(*conditions: Like) -> Term:
    result = TRUE
    for each in conditions:
        result &= truth(each)
    return result


def any_of(*conditions: Like) -> Term:
    result = FALSE
    for each in conditions:
        result |= truth(each)
    return result


def implies(a: Like, b: Like) -> Term:
    return not_(a) | truth(b)


def between(x: Like, lo: Like, hi: Like) -> Term:
    return le(lo, x) & le(x, hi)


def ite(condition: Like, then: Like, otherwise: Like) -> Term:
    condition, a, b = truth(condition), constant(then), constant(otherwise)
    if condition.kind is XOR and condition.args[1] is TRUE:
        condition, a, b = condition.args[0], b, a
    a = a.args[1] if a.kind is ITE and a.args[0] is condition else a
    b = b.args[2] if b.kind is ITE and b.args[0] is condition else b
    if a is b or condition.kind is CONSTANT:
        return b if condition is FALSE else a
    if a.is_truth and b is FALSE:
        return condition & a
    if a is FALSE and b is TRUE:
        return not_(condition)
    (a_lo, a_hi), (b_lo, b_hi) = _bounds_if(a, condition, True), _bounds_if(b, condition, False)
    if a_lo > a_hi or b_lo > b_hi:  # that way is never taken
        return b if a_lo > a_hi else a
    return node(ITE, (condition, a, b), min(a_lo, b_lo), max(a_hi, b_hi))


def _bounds_if(x: Term, condition: Term, holds: bool) -> tuple[int, int]:
    lo, hi = x.lo, x.hi
    if x.kind is SUBTRACT and x.args[0] is FALSE:
        low, high = _bounds_if(x.args[1], condition, holds)
        lo, hi = -high, -low
    for smaller, larger, gap in _orderings(condition, holds, _DEEPEST_FACT):
        hi = min(hi, larger.hi - gap) if smaller is x else hi
        lo = max(lo, smaller.lo + gap) if larger is x else lo
    return lo, hi


def _orderings(condition: Term, holds: bool, depth: int) -> Iterator[tuple[Term, Term, int]]:
    """What follows from a condition, as a + gap <= b."""
    kind, args = condition.kind, condition.args
    if kind is LESS:
        yield (args[0], args[1], 1) if holds else (args[1], args[0], 0)
    elif depth and all(each.is_truth for each in args):
        if kind is XOR and args[1] is TRUE:
            yield from _orderings(args[0], not holds, depth - 1)
        elif kind is (AND if holds else OR):
            for each in args:
                yield from _orderings(each, holds, depth - 1)


def minimum(a: Like, b: Like) -> Term:
    a, b = constant(a), constant(b)
    return a if a.hi <= b.lo else b if b.hi <= a.lo else ite(lt(b, a), b, a)


def maximum(a: Like, b: Like) -> Term:
    a, b = constant(a), constant(b)
    return a if a.lo >= b.hi else b if b.lo >= a.hi else ite(lt(a, b), b, a)


def absolute(x: Like) -> Term:
    return ite(lt(x, 0), subtract(0, x), x)


def select(index: Like, options: Sequence[Like]) -> Term:
    """An index beyond either end takes the option there."""
    index = minimum(maximum(index, 0), len(options) - 1)
    chosen = [constant(each) for each in options[index.lo : index.hi + 1]]
    if all(each is chosen[0] for each in chosen):
        return chosen[0]
    lo, hi = min(each.lo for each in chosen), max(each.hi for each in chosen)
    return node(SELECT, (index - index.lo, *chosen), lo, hi)
