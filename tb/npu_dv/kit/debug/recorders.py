"""What a simulator leaves for debugging: expected beats for the waves, and a transaction log."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.case import Phase
from npu_dv.kit.bench.observer import Observer
from npu_dv.kit.check.scoreboard import Scoreboard
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.transport import Exchange, Request
from npu_models.numerics.arrays import Array

TRANSACTIONS_FILE = Path("transactions.txt")
MOST_PACKETS = 5000  # on each stream in each phase
MOST_PHASES, MOST_BEATS = 8, 1 << 17  # of the latest, so that a long run's memory stays level


class ExpectedBeats(Observer):
    """Hands npu_dv_waves each beat that the scoreboard expects."""

    def __init__(self, harness: Any) -> None:
        self._waves, self._phases = harness.u_waves, 0

    def before(self, board: Scoreboard) -> None:
        layout, records = board.stream.data, []
        for expected in board.expected:
            faults = np.broadcast_to(expected.fault, expected.values.shape).ravel()
            matters = (expected.places >= 0) & ~faults[expected.places]
            values = np.where(matters, expected.values.ravel()[expected.places], 0)
            blank = dict.fromkeys(layout.slots, 0)
            halves = (blank | {"result": lanes} for lanes in (values, -matters.astype(int)))
            records.append(np.hstack([layout.pack(half, len(values)) for half in halves]))
        Path("expected.bin").write_bytes(np.vstack(records)[:, ::-1].tobytes())
        self._phases += 1
        self._waves.phase.value = self._phases


class TransactionLog(Observer):
    """Decodes only when asked to write, as most runs pass and need no log."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._phases: deque[tuple[Phase, Request, Exchange]] = deque(maxlen=MOST_PHASES)

    def after(self, phase: Phase, request: Request, exchange: Exchange) -> None:
        self._phases.append((phase, request, exchange))
        while (
            sum(len(sent.beats) + sent.replies for _, sent, _ in self._phases) > MOST_BEATS
            and len(self._phases) > 1
        ):
            self._phases.popleft()

    def write(self, failing_cycle: int | None) -> None:
        with TRANSACTIONS_FILE.open("w") as log:
            log.write("first and last cycle, stream, beats, and the packet's first beat decoded\n")
            for phase, request, exchange in self._phases:
                log.write(f"\n{'reset; ' * request.reset_first}{phase.traffic}\n")
                for _, line in sorted(self._lines(request, exchange, failing_cycle)):
                    log.write(f"{line}\n")

    def _lines(
        self, request: Request, exchange: Exchange, failing_cycle: int | None
    ) -> Iterator[tuple[int, str]]:
        bench, got = self._bench, exchange.received
        sent = _Packets(bench.design.input.prefix, request.beats, bench.describe_input)
        received = _Packets(bench.design.output.prefix, got, bench.describe_output)
        yield from sent.lines(exchange.packet_starts, exchange.packet_ends, failing_cycle)
        yield from received.lines(got.cycle[received.starts], got.cycle[got.last], failing_cycle)
        if failing_cycle is not None and exchange is self._phases[-1][2]:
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
