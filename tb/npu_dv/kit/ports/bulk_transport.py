"""The bulk transport. HDL transactors make the clock, the stalls and the protocol checks, and move
beats through files; the coroutine wakes once for a whole exchange."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from cocotb.triggers import Timer

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.core.room import watch_room
from npu_dv.kit.ports import protocol
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.harness import checked_channels, record_columns
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.traffic import Stalls
from npu_dv.kit.ports.transport import STOP_FILE, Exchange, Request, hang
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.arrays import Array

RULE_BITS = 3


class BulkTransport:
    def __init__(self, harness: Any, wiring: Wiring) -> None:
        self.cycle = 0
        self._wiring = wiring
        self._control = harness.u_control
        self._sources = [getattr(harness, f"u_source_{n}") for n in range(len(wiring.sources))]
        self._sinks = [getattr(harness, f"u_sink_{n}") for n in range(len(wiring.sinks))]
        self._requests = 0

    async def exchange(self, request: Request) -> Exchange:
        wiring, control = self._wiring, self._control
        self._post(request)
        while control.served.value != self._requests:
            await control.served.value_change
        await Timer(1, "ns")  # lets the rest of that clock edge happen
        if STOP_FILE.exists():
            raise InterruptedError("the runner asked the simulator to stop")
        watch_room(Path())  # before the files that filled the disk are taken away

        self.cycle = int(control.cycle.value)
        received = {each.name: _read_sink(n, each) for n, each in enumerate(wiring.sinks)}
        starts, ends = {}, {}
        for n, channel in enumerate(wiring.sources):
            if request.count(channel):
                log, last = _take(f"accepted{n}.bin"), request.beats[channel.name].last
                beat, cycle = log.view("<u4").astype(np.int64).reshape(-1, 2).T
                starts[channel.name], ends[channel.name] = (
                    cycle[(beat == 0) | last[beat - 1]],
                    cycle[last[beat]],
                )
        probed = {each.result: _take(each.result).tobytes() for each in wiring.design.probes}
        failure = self._failure(request, received)
        return Exchange(
            received,
            starts,
            ends,
            failure,
            int(control.handshakes.value),
            probed=probed,
            began=int(control.began.value),
            reset_cycle=int(control.reset_cycle.value) if request.interruption else None,
        )

    def _post(self, request: Request) -> None:
        wiring, control, traffic = self._wiring, self._control, request.traffic
        for channels, transactors in ((wiring.sources, self._sources), (wiring.sinks, self._sinks)):
            for n, (channel, transactor) in enumerate(zip(channels, transactors, strict=True)):
                transactor.beats.value = request.count(channel)
                stalls = channel.pauses(traffic, n)
                transactor.stalls.value = _stall_bits(stalls)
                transactor.holds.value = stalls.holds << 48 | stalls.hold << 24 | stalls.gap
                if not channel.is_source:
                    waits = traffic.ready_after_valid and channel.waits_for_valid
                    transactor.ready_after_valid.value = waits
                elif request.count(channel):
                    _write_source(n, request.beats[channel.name], channel)
        self._requests += 1
        control.reset_cycles.value = wiring.design.reset_cycles
        control.reset_first.value = request.reset_first
        control.settle_cycles.value = request.settle_cycles
        control.patience.value = min(request.patience, 2**32 - 1)
        control.beats_before_reset.value = request.beats_before_reset
        if interruption := request.interruption:
            control.reset_delay.value, control.blocked.value = (
                interruption.delay,
                interruption.blocked,
            )
        control.requests.value = self._requests

    def _failure(self, request: Request, received: Mapping[str, Beats]) -> Failure | None:
        control, wiring = self._control, self._wiring
        cycle, violations = int(control.failing_cycle.value), int(control.violations.value)
        for position, channel in enumerate(checked_channels(wiring) if violations else ()):
            if rule := violations >> RULE_BITS * position & (1 << RULE_BITS) - 1:
                return protocol.broken(protocol.ProtocolRule(rule), channel, cycle)
        if not control.hung.value:
            return None
        moved = {
            n.name: int(hdl.accepted.value)
            for n, hdl in zip(wiring.sources, self._sources, strict=True)
        }
        return hang(wiring, request, moved | {name: len(n) for name, n in received.items()}, cycle)


def _stall_bits(stalls: Stalls) -> int:
    return stalls.longest << 48 | stalls.threshold << 32 | stalls.first_state


def _write_source(index: int, beats: Beats, channel: Channel) -> None:
    keep = [np.packbits(beats.keep, axis=1, bitorder="little")] if channel.stream.keep else []
    columns = [beats.data, beats.user, *keep, beats.last[:, None]]
    records, start = (
        np.zeros((len(beats), sum(record_columns(channel))), np.uint8),
        0,
    )
    for column in columns:
        records[:, start : start + column.shape[1]] = column
        start += column.shape[1]
    # In place, as the pages of a new file cost more than filling them does.
    with os.fdopen(os.open(f"source{index}.bin", os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
        file.write(records.data)
        file.truncate()


def _take(name: str) -> Array:
    """Leaves no file for the next exchange to empty, which would make ext4 write it to disk."""
    contents = np.fromfile(name, np.uint8)
    Path(name).unlink()
    return contents


def _read_sink(index: int, channel: Channel) -> Beats:
    stream, sizes = channel.stream, record_columns(channel)
    if not Path(name := f"sink{index}.bin").exists():
        return stream.no_beats()
    records = _take(name).reshape(-1, sum(sizes))
    cycle, data, user, keep, flags = np.split(records, np.cumsum(sizes[:-1]), axis=1)
    return Beats(
        data,
        user,
        np.unpackbits(keep, axis=1, count=stream.data.bytes, bitorder="little").astype(bool),
        flags[:, 0] & 1 != 0,
        np.ascontiguousarray(cycle).view("<u4")[:, 0].astype(np.int64),
        flags[:, 0] & 2 != 0,
    )
