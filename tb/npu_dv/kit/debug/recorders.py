"""What a simulator leaves for debugging: expected beats for the waves, and a transaction log."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.burst import Burst, Observer
from npu_dv.kit.check.comparison import Expected
from npu_dv.kit.check.rules import Within
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.transport import Exchange, Request
from npu_models.numerics.arrays import Array
from npu_models.numerics.layout import Field

TRANSACTIONS_FILE = Path("transactions.txt")
MOST_PACKETS = 5000  # on each stream in each burst
MOST_BURSTS, MOST_BEATS = 8, 1 << 17  # of the latest, so that a long run's memory stays level


class ExpectedBeats(Observer):
    """Hands npu_dv_expected each beat that the scoreboards expect."""

    def __init__(self, harness: Any) -> None:
        self._waves, self._bursts = harness.u_waves, 0

    def before(self, burst: Burst) -> None:
        for index, board in enumerate(burst.boards.values()):
            layout, values, cares = board.stream.data, defaultdict(list), defaultdict(list)
            for expected in (each for each in board.expected if each.field in layout.slots):
                lanes, care = _on_wire(expected, layout.slots[expected.field].field)
                values[expected.field].append(lanes)
                cares[expected.field].append(care)
            halves = (
                layout.pack(
                    dict.fromkeys(layout.slots, 0) | {n: np.vstack(x) for n, x in half.items()},
                    board.expected_beats,
                )
                for half in (values, cares)
            )
            Path(f"expected{index}.bin").write_bytes(np.hstack(list(halves))[:, ::-1].tobytes())
        self._bursts += 1
        self._waves.burst.value = self._bursts


def _on_wire(expected: Expected, field: Field) -> tuple[Array, Array]:
    """[beat, lane] values, and the bits of each that matter."""
    values, places = expected.values, expected.places
    if isinstance(expected.rule, Within):
        values = np.rint(values)
    elif expected.rule:
        values = values.view(f"u{values.itemsize}")
    matters = (places >= 0) & ~expected.faults.ravel()[places]
    every_bit = np.array(-1 if field.signed else field.highest, field.dtype)
    care = every_bit if expected.care is None else expected.care.ravel()[places]
    return np.where(matters, values.astype(field.dtype).ravel()[places], 0), np.where(
        matters, care, 0
    )


class TransactionLog(Observer):
    """Decodes only when asked to write, as most runs pass and need no log."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._bursts: deque[tuple[Request, Exchange]] = deque(maxlen=MOST_BURSTS)

    def after(self, burst: Burst, failure: Failure | None) -> None:
        self._bursts.append((burst.request, burst.exchange))
        channels = self._bench.wiring.channels.values()
        while len(self._bursts) > 1 and (
            sum(request.count(each) for request, _ in self._bursts for each in channels)
            > MOST_BEATS
        ):
            self._bursts.popleft()

    def write(self, failing_cycle: int | None) -> None:
        with TRANSACTIONS_FILE.open("w") as log:
            log.write("first and last cycle, stream, beats, and the packet's first beat decoded\n")
            for request, exchange in self._bursts:
                log.write(f"\n{'reset; ' * request.reset_first}{request.traffic}\n")
                for _, line in sorted(self._lines(request, exchange, failing_cycle)):
                    log.write(f"{line}\n")

    def _lines(
        self, request: Request, exchange: Exchange, failing_cycle: int | None
    ) -> Iterator[tuple[int, str]]:
        for name, channel in self._bench.wiring.channels.items():
            describe = partial(self._bench.describe, channel)
            if name in request.beats and name in exchange.packet_starts:
                sent = _Packets(channel.stream.prefix, request.beats[name], describe)
                yield from sent.lines(
                    exchange.packet_starts[name], exchange.packet_ends[name], failing_cycle
                )
            elif name in exchange.received:
                got = exchange.received[name]
                got = got if channel.stream.last else replace(got, last=np.ones(len(got), bool))
                received = _Packets(channel.stream.prefix, got, describe)
                yield from received.lines(
                    got.cycle[received.starts], got.cycle[got.last], failing_cycle
                )
        yield from exchange.accesses()
        if exchange.reset_cycle:
            yield exchange.reset_cycle, f"{exchange.reset_cycle:>9} {'':9} a reset"
        if failing_cycle is not None and exchange is self._bursts[-1][1]:
            yield failing_cycle, f"{failing_cycle:>9} {'':9} the failure"


class _Packets:
    def __init__(self, stream: str, beats: Beats, describe: Callable[[Beats], str]) -> None:
        self._stream, self._beats, self._describe = stream, beats, describe
        self.starts = np.flatnonzero(np.append(True, beats.last)[:-1])

    def lines(self, began: Array, ended: Array, around: int | None) -> Iterator[tuple[int, str]]:
        bounds = np.append(self.starts, len(self._beats))
        middle = 0 if around is None else int(np.searchsorted(began, around))
        first = max(0, min(middle - MOST_PACKETS // 2, len(began) - MOST_PACKETS))
        for n in range(first, min(first + MOST_PACKETS, len(began))):
            packet, end = (
                self._beats[bounds[n] : bounds[n + 1]],
                ended[n] if n < len(ended) else "-",
            )
            text = self._describe(packet)
            yield int(began[n]), f"{began[n]:>9} {end:>9} {self._stream} {len(packet):>6}  {text}"
