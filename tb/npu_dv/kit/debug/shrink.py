"""Makes a failing case as small as it can while it still fails in the same way."""

import itertools
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.candidates import MOST_PIECES, Candidate, Candidates, shorter_ranges
from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.traffic import MemoryTraffic, Stalls, Traffic

BUDGET_SECONDS = 120
# A smaller case meets the same stalls at other beats, so it gets a chance under these too.
_MIXES = [(0, 0.9, 1), (0, 0.5, 1), (0, 0.5, 8), (0.5, 0, 1), (0.5, 0.5, 1), (0, 0.75, 1)]
OTHER_STALLS = [
    Traffic(Stalls(source, longest, seed), Stalls(sink, longest, seed + 100))
    for seed, (source, sink, longest) in enumerate(_MIXES * 5)
]
# Where a case fails this early, the bug has few moments to show and a try costs little.
SHORT_CYCLES = 100
SLOW_MEMORY = 100  # a latency at which a write is still on its way, however small the case
Phases = tuple[Phase, ...]
Trials = Iterator[Callable[[], Phases]]


class Shrinker:
    def __init__(
        self,
        case: Case,
        failure: Failure,
        bench: Bench,
        probe: Callable[[Case], Awaitable[Failure | None]],
    ) -> None:
        self.case = case
        self.failure = failure
        self._bench = bench
        self._probe = probe
        self._deadline = time.monotonic() + BUDGET_SECONDS

    async def shrink(self) -> Case:
        steps = (
            (self._fewer_phases, False),
            (self._calmer, False),
            (self._fewer_operations, True),
            (
                partial(self._each_operation, lambda op: self._bench.smaller(op, self.failure)),
                True,
            ),
            (self._calmer, False),
            (partial(self._each_operation, self._bench.plainer), False),
        )
        before = None
        while self.case is not before:
            before = self.case
            for candidates, vary_stalls in steps:
                await self._exhaust(candidates, vary_stalls)
        return self.case

    async def _exhaust(self, candidates: Callable[[], Trials], vary_stalls: bool) -> None:
        """After a success it goes on from about the same place, rather than from the start."""
        position = 0
        while time.monotonic() < self._deadline:
            candidate = next(itertools.islice(candidates(), position, None), None)
            if candidate is None:
                return
            position = (
                max(0, position - 2) if await self._try(candidate, vary_stalls) else position + 1
            )

    async def _try(self, candidate: Callable[[], Phases], vary_stalls: bool) -> bool:
        try:
            phases = candidate()
        except ValueError:
            return False
        for each in (phases, *(self._at_other_moments(phases) if vary_stalls else ())):
            case = replace(self.case, phases=each)
            failure = await self._probe(case)
            if failure and failure.signature == self.failure.signature:
                self.case, self.failure = case, failure
                return True
        return False

    def _at_other_moments(self, phases: Phases) -> Iterator[Phases]:
        """The last phase under other stalls, and the last reset on other beats."""
        *earlier, last = phases
        now = last.traffic
        if now.source.holds or now.sink.holds:
            for gap in (1, 2, 3):
                source, sink = (replace(each, gap=gap) for each in (now.source, now.sink))
                yield (*earlier, replace(last, traffic=replace(now, source=source, sink=sink)))
        if now.source.chance or now.sink.chance or now.ready_after_valid:
            tries = len(OTHER_STALLS if (self.failure.cycle or 0) < SHORT_CYCLES else _MIXES)
            yield from (
                (*earlier, replace(last, traffic=replace(each, memory=now.memory)))
                for each in OTHER_STALLS[:tries]
            )
        if self._bench.wiring.memories and now.memory.latency < SLOW_MEMORY:
            slow = replace(now, memory=replace(now.memory, latency=SLOW_MEMORY))
            yield (*earlier, replace(last, traffic=slow))
        for number in range(len(phases))[-2:]:
            if reset := phases[number].interruption:
                moments = [replace(reset, share=each) for each in (0.0, 0.3, 0.6, 0.9)]
                moments += [replace(reset, share=0.0, delay=n, blocked=True) for n in (1, 2, 4, 8)]
                for each in moments:
                    moved = replace(phases[number], interruption=each)
                    yield (*phases[:number], moved, *phases[number + 1 :])

    def _changed(self, number: int, **changes: object) -> Phases:
        phases = list(self.case.phases)
        phases[number] = replace(phases[number], **changes)  # type: ignore[arg-type]
        return tuple(phases)

    def _fewer_phases(self) -> Trials:
        phases = self.case.phases
        if len(phases) > 1 and (failing := self.failure.phase) is not None:
            yield partial(tuple, phases[failing : failing + 1])
            if failing and len(phases) > 2:
                yield partial(tuple, phases[failing - 1 : failing + 1])
        for kept in shorter_ranges(len(phases)):
            yield partial(tuple, phases[kept.start : kept.stop])

    def _calmer(self) -> Trials:
        for number, phase in enumerate(self.case.phases):
            now = phase.traffic
            source = replace(now, source=Stalls()) if now.source else now
            sink = replace(now, sink=Stalls()) if now.sink else now
            short = replace(
                now, source=replace(now.source, longest=1), sink=replace(now.sink, longest=1)
            )
            calmer = [Traffic(), source, sink, replace(now, ready_after_valid=False), short]
            calmer += [replace(now, source=each) for each in _shorter_holds(now.source)]
            calmer += [replace(now, sink=each) for each in _shorter_holds(now.sink)]
            calmer += [replace(now, memory=each) for each in _plainer_memory(now.memory)]
            for traffic in calmer:
                if traffic != now:
                    yield partial(self._changed, number, traffic=traffic)
            # A reset stays while a phase follows it, as that may be legal only after one.
            if reset := phase.interruption:
                delays = (replace(reset, delay=each) for each in (0, reset.delay // 2))
                simpler = (replace(reset, blocked=False), *delays)
                for each in (*[None] * (number == len(self.case.phases) - 1), *simpler):
                    if each != reset:
                        yield partial(self._changed, number, interruption=each)
            if phase.cut is not None:
                for cut in (None, *sorted({1, phase.cut // 2, phase.cut - 1} - {0, phase.cut})):
                    yield partial(self._changed, number, cut=cut)

    def _fewer_operations(self) -> Trials:
        for number, phase in enumerate(self.case.phases):
            operations, failing = phase.operations, self.failure.operation
            if len(operations) > 1 and number == self.failure.phase and failing is not None:
                yield partial(self._changed, number, operations=operations[failing : failing + 1])
            for kept in shorter_ranges(len(operations)):
                yield partial(self._changed, number, operations=operations[kept.start : kept.stop])
            for gone in range(1, min(len(operations) - 1, MOST_PIECES)):
                yield partial(
                    self._changed, number, operations=operations[:gone] + operations[gone + 1 :]
                )

    def _each_operation(self, variants: Callable[[Any], Candidates]) -> Trials:
        for number, phase in enumerate(self.case.phases):
            for position, operation in enumerate(phase.operations):
                for variant in variants(operation):
                    yield partial(self._with_variant, number, position, variant)

    def _with_variant(self, number: int, position: int, variant: Candidate) -> Phases:
        operations, operation = list(self.case.phases[number].operations), variant()
        # An illegal operation could fail on a good design too.
        if not self._bench.supports(operation):
            raise ValueError("the operation is beyond the design's limits")
        operations[position] = operation
        return self._changed(number, operations=tuple(operations))


def _shorter_holds(stalls: Stalls) -> Iterator[Stalls]:
    if stalls.holds:
        yield from (replace(stalls, holds=each) for each in (0, 1, stalls.holds // 2))
        yield replace(stalls, gap=1)
        for power in reversed(range(stalls.hold.bit_length())):
            yield replace(stalls, hold=stalls.hold - 2**power)


def _plainer_memory(now: MemoryTraffic) -> Iterator[MemoryTraffic]:
    for name in ("jitter", "outstanding", "interleave", "reorder", "order", "latency"):
        yield replace(now, **{name: getattr(MemoryTraffic, name)})
    if now.latency > 1:
        yield replace(now, latency=now.latency // 2)
