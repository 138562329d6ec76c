"""The bulk transport. HDL transactors make the clock, the stalls and the protocol checks, and move
beats through files; the coroutine wakes once for a whole exchange."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from cocotb.triggers import Timer

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports import protocol
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.harness import checked_streams
from npu_dv.kit.ports.stream import Beats, Stream
from npu_dv.kit.ports.traffic import Stalls
from npu_dv.kit.ports.transport import SETTLE_CYCLES, STOP_FILE, USES, Exchange, Request, hang
from npu_models.numerics.arrays import Array

RULE_BITS = 3
PROFILE_FILE = Path("profile.bin")


class BulkTransport:
    def __init__(self, harness: Any, design: Design) -> None:
        self.cycle = 0
        self._design = design
        self._control = harness.u_control
        self._requests = 0

    async def exchange(self, request: Request) -> Exchange:
        beats, traffic = request.beats, request.traffic
        _write_source(beats, self._design.input)
        self._requests += 1
        control = self._control
        control.reset_cycles.value = self._design.reset_cycles if request.reset_first else 0
        control.source_beats.value = len(beats)
        control.sink_beats.value = request.replies
        control.settle_cycles.value = SETTLE_CYCLES if request.drain else 0
        control.patience.value = min(request.patience, 2**32 - 1)
        control.source_stalls.value = _stall_bits(traffic.source)
        control.sink_stalls.value = _stall_bits(traffic.sink)
        control.ready_after_valid.value = traffic.ready_after_valid
        control.requests.value = self._requests
        while control.served.value != self._requests:
            await control.served.value_change
        await Timer(1, "ns")  # lets the rest of that clock edge happen
        if STOP_FILE.exists():
            raise InterruptedError("the runner asked the simulator to stop")

        self.cycle = int(control.cycle.value)
        received = _read_sink(self._design.output)
        beat, cycle = _take("accepted.bin").view("<u4").astype(np.int64).reshape(-1, 2).T
        starts, profile = (beat == 0) | beats.last[beat - 1], None
        if PROFILE_FILE.exists():
            profile = np.fromfile(PROFILE_FILE, "<u4").astype(np.int64).reshape(-1, len(USES))
        failure = self._failure(request, len(received))
        return Exchange(
            received,
            cycle[starts],
            cycle[beats.last[beat]],
            failure,
            int(control.handshakes.value),
            profile=profile,
        )

    def _failure(self, request: Request, received: int) -> Failure | None:
        control = self._control
        cycle, violations = int(control.failing_cycle.value), int(control.violations.value)
        for position, stream in enumerate(checked_streams(self._design)):
            if rule := violations >> RULE_BITS * position & (1 << RULE_BITS) - 1:
                return protocol.broken(protocol.Rule(rule), stream, cycle)
        if control.hung.value:
            return hang(self._design, request, int(control.sent.value), received, cycle)
        return None


def _stall_bits(stalls: Stalls) -> int:
    return stalls.longest << 48 | stalls.threshold << 32 | stalls.first_state


def _write_source(beats: Beats, stream: Stream) -> None:
    keep = [np.packbits(beats.keep, axis=1, bitorder="little")] if stream.keep else []
    columns = [beats.data, beats.user, *keep, beats.last[:, None]]
    records, start = (
        np.zeros((len(beats), -(-sum(n.shape[1] for n in columns) // 4) * 4), np.uint8),
        0,
    )
    for column in columns:
        records[:, start : start + column.shape[1]] = column
        start += column.shape[1]
    # In place, as the pages of a new file cost more than filling them does.
    with os.fdopen(os.open("source.bin", os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
        file.write(records.data)
        file.truncate()


def _take(name: str) -> Array:
    """Leaves no file for the next exchange to empty, which would make ext4 write it to disk."""
    contents = np.fromfile(name, np.uint8)
    Path(name).unlink()
    return contents


def _read_sink(stream: Stream) -> Beats:
    sizes = [4, stream.data.bytes, stream.user.bytes, -(-stream.data.bytes // 8), 1]
    records = _take("sink.bin").reshape(-1, -(-sum(sizes) // 4) * 4)
    cycle, data, user, keep, flags, _ = np.split(records, np.cumsum(sizes), axis=1)
    return Beats(
        data,
        user,
        np.unpackbits(keep, axis=1, count=stream.data.bytes, bitorder="little").astype(bool),
        flags[:, 0] & 1 != 0,
        np.ascontiguousarray(cycle).view("<u4")[:, 0].astype(np.int64),
        flags[:, 0] & 2 != 0,
    )
