"""The paces at which bursts are sent: three short ones, and long ones that fit the design."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from npu_dv.kit.bench.case import Phase
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import Term, fresh
from npu_dv.kit.logic.walking import substituted, variables
from npu_dv.kit.ports.traffic import Stalls, Traffic
from npu_dv.kit.prove.machine import Beat, Control, Machine, lanes_of
from npu_dv.kit.prove.settling import Place

LONGEST_WATCH = 600  # cycles, for a design's control to come back to a state
_COUNTING = 32  # the values of a register in that time, beyond which it is taken for a counter


@dataclass(frozen=True)
class Pace:
    name: str
    gap: int = 0  # idle cycles after each beat
    hold: int = 0  # cycles for which the output is refused, after its first beat
    lead: tuple[int, ...] = ()  # the places of beats that are sent again, before the burst
    # For each of those, new variables, so that no beat can pass for another
    renamings: tuple[Mapping[Term, Term], ...] = ()
    counters: frozenset[Place] = frozenset()  # which may hold anything from cycle `freed_at` on
    freed_at: int = 0
    latency: int = 0

    def order(self, count: int) -> list[int]:
        return [*self.lead, *range(count)]

    def values_at(self, position: int, values: Values) -> Values:
        """For the beat at a position of the order."""
        own = self.renamings[position] if position < len(self.lead) else {}
        numbers = values.numbers
        return Values(numbers | {old: numbers[new] for old, new in own.items() if new in numbers})

    def phases(self, operations: Sequence[Any]) -> Iterator[Phase]:
        """For a simulation, whose first beat comes a cycle or two late."""
        if not self.latency:
            yield Phase(tuple(operations))
            return
        for late in range(4 if self.hold or self.gap else 1):
            source = Stalls(holds=len(operations) * bool(self.gap), hold=self.gap, gap=1 + late)
            sink = Stalls(holds=bool(self.hold) * 1, hold=self.hold, gap=self.latency + late)
            yield Phase(tuple(operations), Traffic(source, sink))


FULL_RATE = Pace("at full rate")
WITH_GAPS = Pace("with gaps", gap=3)
HELD_UP = Pace("held up", hold=10)
PACES = (FULL_RATE, WITH_GAPS, HELD_UP)


@dataclass(frozen=True)
class Endless:
    """A burst's beats, and the runs of them that may be sent before it in any number and order."""

    sends: Mapping[str, Sequence[Beat]]
    runs: Sequence[Sequence[int]]

    def paces(self, machine: Machine) -> Iterator[Pace]:
        """A stream, a stall and a pause, each so long that a longer one would show nothing new."""
        for name, offering, ready in (
            ("in a long stream", True, True),
            ("held up until nothing changes", True, False),
            ("after a long pause", False, True),
        ):
            if pace := self._watched(machine.copy(), Pace(name), offering=offering, ready=ready):
                yield pace

    def _watched(self, machine: Machine, pace: Pace, *, offering: bool, ready: bool) -> Pace | None:
        """None if its handshakes depend on the data."""
        runs, lead, renamings = itertools.cycle(self.runs), list[int](), []
        sent, seen, latency = dict.fromkeys(self.sends, 0), dict[Control, int](), 0
        for now in itertools.count(1):
            while len(lead) <= max(sent.values()):
                lead += (run := next(runs))
                renamings += [self._renaming(run)] * len(run)
            offers = {n: self.sends[n][lead[k]] for n, k in sent.items() if offering or not k}
            cycle = machine.cycle(offers, ready or not latency)
            moved = {name: each.value for name, each in cycle.taken.items()}
            if None in moved.values() or (not latency and now > 4 * LONGEST_WATCH):
                return None
            sent = {name: count + bool(moved[name]) for name, count in sent.items()}
            latency = latency or now * any(moved[each.name] for each in machine.wiring.outputs)
            if latency and seen.setdefault(machine.control(), now) != now:
                break
            if len(seen) == LONGEST_WATCH:
                pace = replace(pace, counters=_counters(list(seen)), freed_at=now)
                break
        if not offering:
            stalls = all(machine.wiring.channels[name].stalls for name in sent)
            return replace(pace, gap=now + 1, latency=latency) if stalls else None
        pace = replace(pace, lead=tuple(lead), renamings=tuple(renamings))
        return replace(pace, hold=0 if ready else len(seen) + 2, latency=latency)

    @cached_property
    def _variables(self) -> list[set[Term]]:
        beats = zip(*self.sends.values(), strict=True)
        terms = ([n for beat in own for x in beat.values() for n in lanes_of(x)] for own in beats)
        return [set(variables(*each)) for each in terms]

    def _renaming(self, run: Sequence[int]) -> dict[Term, Term]:
        """What a run shares with other beats, such as an id, stays."""
        own = set[Term]().union(*(self._variables[each] for each in run))
        own.difference_update(*(x for place, x in enumerate(self._variables) if place not in run))
        return {each: fresh(each.detail[0], each.lo, each.hi) for each in own}


def renamed(beat: Beat, changes: Mapping[Term, Term]) -> dict[str, list[Term]]:
    return {name: substituted(lanes_of(x), changes) for name, x in beat.items()}


def _counters(states: Sequence[Control]) -> frozenset[Place]:
    values = defaultdict(set)
    for place, digits in itertools.chain(*states):
        values[place].add(digits)
    return frozenset(place for place, own in values.items() if len(own) > _COUNTING)
