"""Splits a goal about a sum of two float32 into parts, as a solver does not pass it whole.

What slows it is that the theory normalizes each subnormal operand. So those are taken for each
place of their leading one, which leaves no shifter, and the others by how far apart they are.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.float_formats import FLOAT32
from npu_dv.kit.logic.float_kinds import OPERATION
from npu_dv.kit.logic.terms import TRUE, Term, between, eq, field, fresh, join, le, ne
from npu_dv.kit.logic.walking import ordered, substituted

COMMUTES = "fp.add(b, a), as fp.add(a, b): the theory defines both by the sum of the two reals"
# A premise, and the terms that stand for the operands
Part = tuple[Term, dict[Term, Term]]


@dataclass(frozen=True)
class Sum:
    term: Term

    @property
    def mirror(self) -> dict[Term, Term]:
        """The operands in each other's places, so that the result is the same."""
        a, b = self.term.args
        is_sum = self.term.detail[1] == "add"
        return {a: b, b: a} if is_sum else {a: FLOAT32.negated(b), b: FLOAT32.negated(a)}

    def is_symmetric(self, condition: Term) -> Term:
        (open_,) = substituted([condition], {self.term: fresh("sum", self.term.lo, self.term.hi)})
        return eq(open_, *substituted([open_], self.mirror))

    def parts(self, both_ways: bool) -> Iterator[Part]:
        yield from _parts(*self.term.args)
        yield from _parts(*reversed(self.term.args)) if both_ways else ()


def only_sum(condition: Term) -> Sum | None:
    """If it has just one, and that is of two variables."""
    details = ((FLOAT32, "add"), (FLOAT32, "subtract"))
    sums = [n for n in ordered(condition) if n.kind is OPERATION and n.detail in details]
    if len(sums) != 1 or len(operands := set(sums[0].args)) != 2:
        return None
    is_plain = all(n.kind is kinds.VARIABLE and (n.lo, n.hi) == (0, 2**32 - 1) for n in operands)
    return Sum(sums[0]) if is_plain else None


def _subnormal(x: Term, length: int) -> Term:
    return FLOAT32.signed(FLOAT32.sign(x), join(1, x, length - 1) if length else 0)


def _parts(larger: Term, smaller: Term) -> Iterator[Part]:
    high, low = (field(n, FLOAT32.fraction_bits, FLOAT32.exponent_bits) for n in (larger, smaller))
    normal = ne(low, 0) & le(FLOAT32.magnitude(smaller), FLOAT32.magnitude(larger))
    for apart in ((0, 0), (1, 1), (2, 3), (4, 7), (8, 15), (16, 255)):
        for opposed in (0, 1):
            signs = eq(FLOAT32.sign(larger) ^ FLOAT32.sign(smaller), opposed)
            yield normal & signs & between(high - low, *apart), {}
    for length in (lengths := range(FLOAT32.fraction_bits + 1)):
        shapes = {smaller: _subnormal(smaller, length)}
        yield ne(high, 0), shapes
        yield from ((TRUE, shapes | {larger: _subnormal(larger, n)}) for n in lengths[length:])
