"""Puts long division in place of `//`, which a solver is slow to match with a divider."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.evaluation import evaluate, samples
from npu_dv.kit.logic.terms import FALSE, Term, all_of, eq, ite, join, le, lt, variable, wrap
from npu_dv.kit.logic.walking import ordered, substituted, variables
from npu_dv.kit.prove.claim import Goal

SAMPLES = 512
CUT = (
    "the reference's `//`, as long division: that takes a multiple of the divisor from the "
    "dividend, and is proved to leave less than the divisor"
)


def long_division(dividend: Term, divisor: Term, bits: int) -> tuple[Term, Term]:
    """A quotient of so many bits, and dividend - quotient * divisor, which is not negative."""
    quotient, rest = FALSE, dividend
    for place in reversed(range(bits)):
        fits = le(part := divisor << place, rest)
        quotient, rest = join(quotient, fits, 1), ite(fits, wrap(rest - part, dividend.bits), rest)
    return quotient, rest


def by_long_division(goal: Goal, expected: Term, got: Term, bits: int) -> Iterator[Goal]:
    """Goals that together imply this one, where `expected` has a quotient of so many bits.

    They split on whether the RTL divides the same operands, as then both sides are one circuit.
    """
    found = [n for n in ordered(expected) if n.kind is kinds.DIVIDE and n.args[0].lo >= 0]
    if len(found) != 1:
        yield goal
        return
    dividend, divisor = operands = found[0].args
    twins = _twins(operands, got, goal.given)
    same = all_of(*map(eq, operands, twins))
    alike, unlike = (
        substituted([goal.holds], {found[0]: long_division(a, b, bits)[0]})[0]
        for a, b in (twins, operands)
    )
    yield replace(goal, holds=same | unlike)
    yield replace(goal, holds=(same ^ 1) | alike)
    yield Goal(f"the quotient has {bits} bits", lt(dividend, divisor << bits), goal.given)
    x, y = variable("dividend", 0, dividend.hi), variable("divisor", divisor.lo, divisor.hi)
    yield Goal("long division", lt(long_division(x, y, bits)[1], y), lt(x, y << bits))


def _twins(terms: Sequence[Term], root: Term, given: Term) -> list[Term]:
    """For each, the last of the root's terms that agrees with it most often. It is only a guess."""
    others = [each for each in reversed(ordered(root)) if each.lo >= 0]
    drawn = samples(variables(given, root, *terms), SAMPLES, 1)
    met, *values = evaluate([given, *terms, *others], drawn)
    theirs = np.array(values[len(terms) :])[:, met != 0]
    return [others[(theirs == x[met != 0]).sum(axis=1).argmax()] for x in values[: len(terms)]]
