"""The values that an enumeration tries, and how many bits of each term it must work out.

A step tries LANES values of the widest variables against one value of each of the others.
"""

import math
from collections.abc import Iterable
from typing import Any

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.terms import Term
from npu_dv.kit.logic.walking import ordered

LANES = 512
# The low bits of these need only the low bits of their arguments.
_MODULAR = (kinds.ADD, kinds.SUBTRACT, kinds.MULTIPLY, kinds.AND, kinds.OR, kinds.XOR, kinds.INVERT)


def bits_needed(root: Term, width: int) -> dict[Term, int]:
    """How many low bits of each term decide the root, in arithmetic of this width.

    A term that needs all its signed bits is exact. Above those of any other there may be junk.
    """
    needed = {root: root.signed_bits}
    for term in reversed(ordered(root)):
        bits = needed[term] if needed[term] < term.signed_bits else max(width, needed[term])
        for each, asked in zip(term.args, _asked_of_arguments(term, bits), strict=True):
            needed[each] = max(needed.get(each, 1), min(asked, each.signed_bits))
    return needed


def _asked_of_arguments(term: Term, bits: int) -> list[int]:
    kind, whole = term.kind, [each.signed_bits for each in term.args]
    if kind in _MODULAR:
        return [bits] * len(whole)
    if kind is kinds.WRAP:
        return [min(bits, term.detail[0])]
    if kind is kinds.DROP:
        return [bits + term.detail[0]]
    if kind is kinds.JOIN:
        return [bits - term.detail[0], bits]
    if kind is kinds.SHIFT_LEFT:
        return [bits, whole[1]]
    if kind in (kinds.ITE, kinds.SELECT):
        return [whole[0], *[bits] * len(whole[1:])]
    return whole


class Space:
    """Numbers the values of a condition's variables, by step and lane."""

    def __init__(self, condition: Term) -> None:
        self.condition = condition
        foreign = [each.kind for each in ordered(condition) if each.kind.lower]
        for width in (64, 128) if foreign else (32, 64, 128):
            self.width, self.needed = width, bits_needed(condition, width)
            if fits := max(self.needed.values()) <= width:
                break
        self.has_c = fits and all(each.c for each in foreign)
        self.terms = [each for each in ordered(condition) if each.kind is not kinds.CONSTANT]
        # If only its low bits matter, a variable's first values stand for the rest.
        self.counts = {
            each: min(each.hi - each.lo + 1, 1 << self.needed[each])
            for each in self.terms
            if each.kind is kinds.VARIABLE
        }
        self.size = math.prod(self.counts.values())
        self.along: dict[Term, int] = {}  # those that differ between lanes, by place value
        self.across: dict[Term, int] = {}
        self.rounds = lanes = 1
        for each in sorted(self.counts, key=lambda n: -self.counts[n]):
            if lanes < LANES:
                self.along[each] = 1 << (lanes - 1).bit_length()
                lanes = self.along[each] * self.counts[each]
            else:
                self.across[each] = self.rounds
                self.rounds *= self.counts[each]
        self.steps = -(-lanes // LANES) * self.rounds
        self.varying = self._depending_on(self.along)
        self.repeated = self._depending_on(self.across)

    def _depending_on(self, variables: Iterable[Term]) -> set[Term]:
        found = set(variables)
        for term in self.terms:
            if not found.isdisjoint(term.args):
                found.add(term)
        return found

    def values(self, step: Any, lane: Any) -> dict[Term, Any]:
        """For arrays of int64. Some values come twice, where a count is no power of two."""
        index, turn = step // self.rounds * LANES + lane, step % self.rounds
        offsets = {n: turn // place % self.counts[n] for n, place in self.across.items()}
        for each, place in self.along.items():
            offsets[each] = (index // place & self.mask(each)).clip(0, self.counts[each] - 1)
        return {
            each: (x if each.signed_bits <= 64 else x.astype(object)) + each.lo
            for each, x in offsets.items()
        }

    def mask(self, variable: Term) -> int:
        return (1 << (self.counts[variable] - 1).bit_length()) - 1
