"""A packet of a block that folds many beats, and the reference's steps as terms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import (
    TRUE,
    Term,
    constant,
    eq,
    lt,
    not_,
    variable,
)
from npu_dv.kit.logic.walking import substituted, variables
from npu_dv.kit.ports.design import INPUT
from npu_dv.kit.prove.claim import Goal, NotProvedError
from npu_dv.kit.prove.machine import Beat, Machine, lanes_of
from npu_dv.kit.symbolic.array import Symbolic
from npu_dv.kit.symbolic.following import follow
from npu_dv.operators.operation import Operation


def specified(
    function: Callable[..., Any], *operands: Term | int, ordered: tuple[int, int] | None = None
) -> list[Term]:
    """A reference's results, each a single value, as terms. It is followed once for all lanes.

    `ordered` are the places of two operands of which the first is not the larger.
    """
    terms = [constant(each) for each in operands]
    stand_ins, results = _followed(function, tuple((n.lo, n.hi) for n in terms), ordered)
    return substituted(results, dict(zip(stand_ins, terms, strict=True)))


@cache
def _followed(
    function: Callable[..., Any],
    bounds: tuple[tuple[int, int], ...],
    ordered: tuple[int, int] | None,
) -> tuple[list[Term], list[Term]]:
    stand_ins = [variable(f"operand {place}", *each) for place, each in enumerate(bounds)]
    given = not_(lt(stand_ins[ordered[1]], stand_ins[ordered[0]])) if ordered else TRUE
    operands = (Symbolic.of(n) if n.value is None else np.array(n.value) for n in stand_ins)
    return stand_ins, [lanes_of(each)[0] for each in follow(function, *operands, given=given)]


def hidden_counts(values: Values, holds: Term, most: int = 1 << 17) -> list[int]:
    """What a counterexample needs in registers that no claim knows, were they counters."""
    hidden = (each for each in variables(holds) if each.detail[0].startswith("register#"))
    widest = sorted(hidden, key=lambda each: -each.hi)
    return [count for each in widest if 1 < (count := values[each]) <= most]


@dataclass(frozen=True)
class Result:
    """Of one lane. Where `fault` holds, the value means nothing."""

    value: Term
    fault: Term
    given: Term = TRUE

    def is_given_by(self, value: Term, fault: Term) -> Term:
        return eq(fault, self.fault) & (self.fault | eq(value, self.value))


def send(machine: Machine, beat: Beat) -> None:
    if machine.cycle({INPUT: beat}, ready=False).taken[INPUT] is not TRUE:
        raise NotProvedError("a beat may have to wait, though the block has room for its packet")


Sender = Callable[[Machine, Beat], None]


class Packet(ABC):
    """A last beat, behind any state that earlier beats can leave, or as the only one."""

    name: str
    lanes: int
    live_lanes: Term
    reply_beats = 1

    @abstractmethod
    def beat(self, *, last: bool) -> Beat:
        """The last one, or any other."""

    @abstractmethod
    def opening(self, number: int) -> Beat:
        """One of the beats before the last, counted from the first. It is the same each time."""

    @abstractmethod
    def opened_by(self, beats: int, involved: set[Term]) -> Term:
        """That so many opening beats lead to the state, as far as these variables are of it."""

    @abstractmethod
    def as_sent(self, beats: int, values: Values) -> list[Operation]:
        """So many opening beats, and the last."""

    @abstractmethod
    def end(self, machine: Machine, sender: Sender = send) -> None:
        """Preloads the state, and sends the last beat."""

    @abstractmethod
    def result(self, beat: int, lane: int) -> Result: ...

    @abstractmethod
    def cases(self, beat: int, lane: int, goal: Goal, values: Values) -> Iterable[list[Operation]]:
        """Ways to reach a counterexample from the ports, and to show it there."""

    def parts(self, goal: Goal, expected: Term, got: Term) -> Iterable[Goal]:
        """Easier goals that together imply the one about a lane's result."""
        return [goal]

    def simplest(self, goal: Goal, values: Values) -> Values:
        """A counterexample whose state the ports can reach."""
        return values
