"""Cuts out the multipliers and dividers that a solver cannot pass, as functions of their operands.

Both sides of a claim are terms, so a product is a product by its structure: on the RTL's side it
comes only from a `*` in the source, which Yosys reads as one cell.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.evaluation import evaluate
from npu_dv.kit.logic.terms import Term, absolute, all_of, eq, implies, lt, ne, not_
from npu_dv.kit.logic.walking import ordered
from npu_models.numerics.arrays import Array

EASY, SMALL = 100, 300  # costs: what a solver passes with ease, and what it may
MOST_PAIRED = 64  # of the hard terms, as pairs grow with the square
HARD = (kinds.MULTIPLY, kinds.DIVIDE, kinds.REMAINDER)


def hard_terms(*roots: Term) -> list[Term]:
    return [each for each in ordered(*roots) if each.kind in HARD]


def cost(term: Term) -> int:
    """About the adders' bits."""
    a, b = term.args
    rows = abs(b.lo).bit_count() if b.kind is kinds.CONSTANT and term.kind is kinds.MULTIPLY else 0
    return a.bits * (rows or b.bits)


def orders(term: Term) -> list[tuple[Term, ...]]:
    return [term.args, term.args[::-1]] if term.kind is kinds.MULTIPLY else [term.args]


def _signatures(terms: Collection[Term], drawn: Mapping[Term, Array]) -> dict[Term, Array]:
    wanted = list({each: 0 for term in terms for each in (term, *term.args)})
    return dict(zip(wanted, evaluate(wanted, drawn), strict=True))


def congruences(terms: Collection[Term], drawn: Mapping[Term, Array]) -> Iterator[tuple[Term, ...]]:
    """Two terms, and that they agree wherever their operands do, for each two that ever did."""
    seen = _signatures(terms := list(terms)[:MOST_PAIRED], drawn)
    for p, q in itertools.combinations(terms, 2):
        signs = (1, -1) if p.kind is kinds.MULTIPLY else (1,)
        ways = dict.fromkeys(orders(q) if p.kind is q.kind else ())
        for (c, d), first, second in itertools.product(ways, signs, signs):
            a, b = p.args
            met = (seen[a] == first * seen[c]) & (seen[b] == second * seen[d])
            telling = (abs(seen[a]) > 2) & (abs(seen[b]) > 2) & (seen[a] != seen[b]) | (a is b)
            if (met & telling).sum() > met.size // 200 or (met.size < 20 and first == second == 1):
                same = eq(a, c * first) & eq(b, d * second)
                yield p, q, implies(same, eq(p, q * (first * second)))


def sign_rule(product: Term) -> Term:
    a, b = product.args
    is_zero = eq(a, 0) | eq(b, 0)
    return eq(is_zero, eq(product, 0)) & (is_zero | eq(lt(product, 0), lt(a, 0) ^ lt(b, 0)))


def size_rule(product: Term) -> Term:
    """Each operand's leading one bounds the product within a factor of two."""
    rules, size = [], absolute(product)
    for x, other in (map(absolute, order) for order in orders(product)):
        for place in range(x.bits):
            within = not_(lt(size, other << place)) & lt(size, (other << place + 1) + 1)
            rules.append(ne(x >> place, 1) | within)
    return all_of(*rules)
