"""The resets and the long pauses that every test gets, around its own operations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.case import Phase
from npu_dv.kit.bench.draw import Draw
from npu_dv.kit.ports.traffic import Interruption, Stalls, Traffic
from npu_dv.kit.ports.transport import SETTLE_CYCLES
from npu_models.numerics.arrays import Array

# A bench's tests share these, so that one with few tests is tried as hard as one with many.
RESETS, HOLDS = 180, 30
FEWEST_RESETS, FEWEST_HOLDS = 5, 3
THOROUGH_FACTOR = 8
BEATS_FOR_RESETS = 50_000  # a test whose smallest operations are large gets fewer


def hold_length(draw: Draw, bits: int = 12) -> int:
    """Long enough to run out a timer of that many bits."""
    return 2**bits + draw.integer(100, 400)


def filled(traffic: Traffic, draw: Draw) -> Traffic:
    """A slow sink behind a source at full speed also stops once, so that every buffer fills."""
    if traffic.source or not traffic.sink:
        return traffic
    hold = hold_length(draw) if not draw.small or draw.thorough else draw.integer(20, 80)
    return replace(traffic, sink=replace(traffic.sink, holds=1, hold=hold, gap=draw.integer(1, 30)))


def reset_when_full(bench: Bench, draw: Draw, operation: Any) -> Phase:
    """In an operation of full size, which alone may fill the largest buffers."""
    beats = sum(map(len, bench.encode(operation).values())) or len(bench.input_lasts(operation))
    share, delay = (
        draw.rng.random() * min(1, BEATS_FOR_RESETS / beats),
        draw.integer(1, draw.size(3000, 40)),
    )
    return Phase((operation,), interruption=Interruption(share, delay, blocked=True))


class Disturbances:
    """`operations` are small, as each is played many times. The first test takes the longest."""

    def __init__(
        self,
        bench: Bench,
        draw: Draw,
        operations: Sequence[Any],
        is_first: bool,
        medium: bool = False,
    ) -> None:
        self._medium = medium
        self._bench, self._draw, self._operations = bench, draw, operations
        self._is_first, self._tests = is_first, len(bench.tests())
        self._apart = bench.keeps_state or bool(bench.design.settings) or bench.design.driven
        self._packet_ends: dict[int, Array] = {}

    def _some(self) -> tuple[Any, ...]:
        """One to three in the order in which they were drawn."""
        first = self._draw.integer(0, len(self._operations) - 1)
        return tuple(self._operations[first : first + self._draw.choice((1, 1, 2, 3))])

    def _ends(self, operation: Any) -> Array:
        if id(operation) not in self._packet_ends:
            self._packet_ends[id(operation)] = self._bench.input_lasts(operation)
        return self._packet_ends[id(operation)]

    def _beats(self, operations: Sequence[Any]) -> int:
        return sum(len(self._ends(each)) for each in operations)

    def _within_packets(self, operation: Any) -> int:
        """Counts only so far, as the larger operations are no better a place for a pause."""
        return min(int((~self._ends(operation)).sum()), 20)

    def _count(self, shared: int, fewest: int) -> int:
        factor, share = THOROUGH_FACTOR if self._draw.thorough else 1, shared // self._tests
        return factor * self._draw.size(max(fewest, share), max(1, share // 12))

    def long_pauses(self) -> Iterator[Phase]:
        """Each side in turn stops for thousands of cycles, wherever in a packet it then is."""
        draw, count = self._draw, self._count(HOLDS, FEWEST_HOLDS)
        if draw.small and not draw.thorough:
            plans = [(4, 12 if self._medium else 10)] * self._is_first
        else:
            plans = [(count, 12), *[(2, draw.size(16, 12, thorough=20))] * self._is_first]
        for side in ("source", "sink"):
            ports = self._bench.pausing_ports(sources=side == "source")
            for holds, bits in plans if ports else ():
                # Only the first operation is sure to meet them, if the next has other settings.
                tries = [self._some() for _ in range(3)]
                operations = max(tries, key=lambda each: self._within_packets(each[0]))
                room = self._beats(operations[:1] if self._apart else operations) // holds
                gap = draw.integer(1, max(2, room - holds // 2))
                stalls = Stalls(holds=holds, hold=hold_length(draw, bits), gap=gap)
                only = draw.choice((None, *ports)) if len(ports) > 1 else None
                sides = (stalls, Stalls()) if side == "source" else (Stalls(), stalls)
                yield Phase(operations, Traffic(*sides, only=only))
        # With nothing before or after it to hide behind, one operation shows the latency.
        yield Phase((draw.choice(self._operations),))

    def resets(self) -> Iterator[Phase]:
        """Each comes at some moment of some operations, and one more operation then must pass."""
        draw, left = self._draw, BEATS_FOR_RESETS * (THOROUGH_FACTOR if self._draw.thorough else 1)
        fewest = max(FEWEST_RESETS, RESETS // self._tests) * self._medium
        for _ in range(max(fewest * (1 + draw.thorough), self._count(RESETS, FEWEST_RESETS))):
            victims, seed = self._some(), draw.integer(1, 2**30)
            traffic = draw.choice((Traffic(), Traffic(), Traffic.random(0.3, seed)))
            yield Phase(victims, traffic, interruption=self._moment(self._beats(victims)))
            witness = draw.choice((victims[-1], draw.choice(self._operations)))
            yield Phase((self._bench.after_reset(witness, draw),))
            if (left := left - self._beats((*victims, witness))) < 0:
                return

    def _moment(self, beats: int) -> Interruption:
        """On any beat, while the design works in silence, or once it has filled and stopped."""
        draw, longest = self._draw, self._draw.size(300, 30) + 4 * min(beats, 1000)
        blocked = draw.chance(0.5)
        delay = int(longest ** draw.rng.random()) - 1
        return Interruption(
            1.0 if draw.chance(0.05) else draw.rng.random(),
            draw.choice((delay, longest if blocked else draw.integer(0, 3))),
            blocked,
            bool(self._bench.design.settings) and draw.chance(0.25),
            draw.choice((1, 1, draw.size(SETTLE_CYCLES, 16))),
        )
