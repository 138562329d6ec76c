"""What each of Yosys's combinational cells gives. A port is read only if it is needed."""

import functools
import operator
from collections.abc import Callable
from typing import TypeAlias

from npu_dv.kit.logic import terms
from npu_dv.kit.logic.terms import FALSE, TRUE, Term, absolute, ite, lt, maximum, minimum, not_
from npu_dv.kit.prove.claim import NotProvedError
from npu_dv.kit.prove.netlist import Cell
from npu_dv.kit.prove.vectors import Bit, Vector, bits_of, chosen, resized, seems_signed, word
from npu_dv.kit.prove.vectors import unknown as anything

Read: TypeAlias = Callable[[str], Vector]
Rule: TypeAlias = Callable[[Cell, Read], Vector | Term]


def output_of(cell: Cell, read: Read) -> Vector:
    if (rule := _RULES.get(cell.kind)) is None:
        raise NotProvedError(f"{cell.place}: a proof cannot follow Yosys's {cell.kind} cell")
    result = rule(cell, read)
    return bits_of(result, cell.width) if isinstance(result, Term) else result


def _operands(cell: Cell, read: Read, ports: str = "AB") -> list[Term]:
    signed = all(map(cell.is_signed, ports))
    return [word(read(each), signed) for each in ports]


def _low_bits(bits: Vector, width: int, signed: bool) -> Term:
    """An operand of which only the bits within the result matter."""
    if len(bits) < width:
        return word(bits, signed)
    return word(bits[:width], seems_signed(bits[:width], signed))


def _modular(function: Callable[..., Term], ports: str = "AB") -> Rule:
    def rule(cell: Cell, read: Read) -> Term:
        signed = all(map(cell.is_signed, ports))
        return function(*(_low_bits(read(each), cell.width, signed) for each in ports))

    return rule


def _bitwise(function: Callable[[Term, Term], Term], neutral: int, decisive: int = -1) -> Rule:
    def rule(cell: Cell, read: Read) -> Vector:
        signed = cell.is_signed("A") and cell.is_signed("B")
        a = resized(read("A"), cell.width, signed)
        if all(bit == decisive for bit in a):
            return a
        return _combined(function, a, resized(read("B"), cell.width, signed), neutral, decisive)

    return rule


def _combined(
    function: Callable[[Term, Term], Term], a: Vector, b: Vector, neutral: int, decisive: int = -1
) -> Vector:
    def plain(x: Bit, y: Bit, otherwise: Bit) -> Bit:
        if decisive in (x, y) or neutral in (x, y):
            return decisive if decisive in (x, y) else x if y == neutral else y
        return 0 if x == y == 1 else otherwise  # only an exclusive or gets here with constants

    signed = seems_signed(a) or seems_signed(b)
    return tuple(map(plain, a, b, bits_of(function(word(a, signed), word(b, signed)), len(a))))


def _inverted(bits: Vector) -> Vector:
    whole = not_(word(bits)) if len(bits) == 1 else ~word(bits, seems_signed(bits))
    pairs = zip(bits, bits_of(whole, len(bits)), strict=True)
    return tuple(1 - own if isinstance(own, int) else other for own, other in pairs)


def _any(bits: Vector) -> Term:
    return TRUE if 1 in bits else terms.truth(word(bits, seems_signed(bits)))


def _parity(bits: Vector) -> Term:
    return functools.reduce(operator.xor, (word((each,)) for each in bits))


def _same(a: Vector, b: Vector) -> Term:
    if any((x, y) in ((0, 1), (1, 0)) for x, y in zip(a, b, strict=True)):
        return FALSE
    signed = any(seems_signed(n) and not isinstance(n[-1], int) for n in (a, b))
    return terms.eq(word(a, signed), word(b, signed))


def _equal(cell: Cell, read: Read) -> Term:
    a, b, signed = read("A"), read("B"), cell.is_signed("A") and cell.is_signed("B")
    width = max(len(a), len(b), 1)
    return _same(resized(a, width, signed), resized(b, width, signed))


def _logical(function: Callable[[Term, Term], Term], decisive: Term) -> Rule:
    return lambda _, read: a if (a := _any(read("A"))) is decisive else function(a, _any(read("B")))


def _shift(cell: Cell, read: Read) -> Vector | Term:
    """As a shift to the right, of the operand between two runs of what is shifted in."""
    kind, width, signed = cell.kind, cell.width, cell.is_signed("A")
    amount = word(read("B"), kind in ("$shift", "$shiftx") and cell.is_signed("B"))
    a = read("A")
    if kind in ("$shl", "$sshl"):
        if amount.value is None:
            return _low_bits(a, width, signed) << minimum(amount, width)
        amount = -amount
    if kind != "$shiftx":
        a = resized(a, max(len(a), width), signed)
    amount, signed = minimum(maximum(amount, -width), len(a)), signed and kind == "$sshr"
    below, above = max(0, -amount.lo), max(0, amount.hi + width - len(a))
    if kind == "$shiftx":
        a = anything("x", below) + a + anything("x", above)
    else:
        a = (0,) * below + resized(a, len(a) + above, signed)
    if amount.value is not None:
        return a[amount.lo + below :][:width]
    return word(a, signed) >> amount + below


def _division(function: Callable[[Term, Term], Term]) -> Rule:
    def rule(cell: Cell, read: Read) -> Vector:
        a, b = _operands(cell, read)
        return chosen(not_(b), anything("x", cell.width), bits_of(function(a, b), cell.width))

    return rule


def _quotient(a: Term, b: Term) -> Term:
    size = absolute(a) // absolute(b)
    return ite(lt(a, 0) ^ lt(b, 0), -size, size)


def _rest(a: Term, b: Term) -> Term:
    size = absolute(a) % absolute(b)
    return ite(lt(a, 0), -size, size)


def _power(cell: Cell, read: Read) -> Term:
    base, exponent = (word(read(each), cell.is_signed(each)) for each in "AB")
    if base.value == 2:
        return ite(lt(exponent, 0), 0, 1 << minimum(exponent, cell.width))
    if exponent.value is None or not 0 <= exponent.lo <= 64:
        raise NotProvedError(f"{cell.place}: a proof cannot follow a power with this exponent")
    return functools.reduce(operator.mul, [base] * exponent.lo, TRUE)


def _mux(_: Cell, read: Read) -> Vector:
    if (condition := word(read("S"))).value is not None:
        return read("AB"[condition.lo])
    return chosen(condition, read("B"), read("A"))


def _one_hot_mux(cell: Cell, read: Read) -> Vector:
    """The netlist has each case as a port of its own."""
    choices = read("S")
    result = read(f"B{choices.index(1)}" if 1 in choices else "A")
    for place, bit in enumerate(choices):
        if isinstance(bit, tuple):
            result = chosen(word((bit,)), read(f"B{place}"), result)
    return result


def _binary_mux(cell: Cell, read: Read) -> Vector:
    bits = read("A")
    for bit in reversed(read("S")):
        bits = chosen(word((bit,)), bits[len(bits) // 2 :], bits[: len(bits) // 2])
    return bits


def _demux(_: Cell, read: Read) -> Vector:
    bits = read("A")
    for bit in read("S"):
        nothing = (0,) * len(bits)
        bits = chosen(word((bit,)), nothing, bits) + chosen(word((bit,)), bits, nothing)
    return bits


def masked(mask: Vector, then: Vector, otherwise: Vector) -> Vector:
    """Bit by bit, in runs that one bit of the mask governs."""
    cuts = [n for n in range(1, len(mask)) if mask[n] != mask[n - 1]]
    runs = zip([0, *cuts], [*cuts, len(mask)], strict=True)
    parts = (chosen(word(mask[a : a + 1]), then[a:b], otherwise[a:b]) for a, b in runs)
    return tuple(bit for part in parts for bit in part)


def _extended(cell: Cell, read: Read) -> Vector:
    return resized(read("A"), cell.width, cell.is_signed("A"))


_XOR = _bitwise(operator.xor, 0)
_RULES: dict[str, Rule] = {
    "$add": _modular(operator.add),
    "$sub": _modular(operator.sub),
    "$mul": _modular(operator.mul),
    "$neg": _modular(operator.neg, "A"),
    "$div": _division(_quotient),
    "$mod": _division(_rest),
    "$divfloor": _division(operator.floordiv),
    "$modfloor": _division(operator.mod),
    "$pow": _power,
    **dict.fromkeys(("$pos", "$buf", "$_BUF_"), _extended),
    **dict.fromkeys(("$not", "$_NOT_"), lambda cell, read: _inverted(_extended(cell, read))),
    **dict.fromkeys(("$and", "$_AND_"), _bitwise(operator.and_, 1, 0)),
    **dict.fromkeys(("$or", "$_OR_"), _bitwise(operator.or_, 0, 1)),
    **dict.fromkeys(("$xor", "$_XOR_"), _XOR),
    **dict.fromkeys(
        ("$xnor", "$_XNOR_"), lambda cell, read: _inverted(output_of(cell.as_kind("$xor"), read))
    ),
    **dict.fromkeys(("$reduce_or", "$reduce_bool"), lambda _, read: _any(read("A"))),
    "$reduce_and": lambda _, read: _same(read("A"), (1,) * len(read("A"))),
    "$reduce_xor": lambda _, read: _parity(read("A")),
    "$reduce_xnor": lambda _, read: not_(_parity(read("A"))),
    "$logic_not": lambda _, read: not_(_any(read("A"))),
    "$logic_and": _logical(operator.and_, FALSE),
    "$logic_or": _logical(operator.or_, TRUE),
    **dict.fromkeys(("$eq", "$eqx"), _equal),
    **dict.fromkeys(("$ne", "$nex"), lambda cell, read: not_(_equal(cell, read))),
    "$lt": lambda cell, read: lt(*_operands(cell, read)),
    "$gt": lambda cell, read: lt(*_operands(cell, read, "BA")),
    "$le": lambda cell, read: terms.le(*_operands(cell, read)),
    "$ge": lambda cell, read: terms.le(*_operands(cell, read, "BA")),
    **dict.fromkeys(("$shl", "$sshl", "$shr", "$sshr", "$shift", "$shiftx"), _shift),
    **dict.fromkeys(("$mux", "$_MUX_"), _mux),
    "$pmux": _one_hot_mux,
    "$bmux": _binary_mux,
    "$demux": _demux,
    "$bwmux": lambda _, read: masked(read("S"), read("B"), read("A")),
    "$anyseq": lambda cell, _: anything("x", cell.width),
}
