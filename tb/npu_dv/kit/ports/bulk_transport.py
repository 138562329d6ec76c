"""The bulk transport. HDL transactors make the clock, the stalls and the protocol checks, and move
beats through files; the coroutine wakes once for a whole exchange."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cocotb.triggers import Timer

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.core.room import watch_room
from npu_dv.kit.ports import protocol, records
from npu_dv.kit.ports.harness import checked_channels
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.transport import STOP_FILE, Exchange, Request, hang
from npu_dv.kit.ports.wiring import Wiring

RULE_BITS = 3


class BulkTransport:
    def __init__(self, harness: Any, wiring: Wiring) -> None:
        self.cycle = 0
        self._wiring = wiring
        self._control = harness.u_control
        self._sources = [getattr(harness, f"u_source_{n}") for n in range(len(wiring.sources))]
        self._sinks = [getattr(harness, f"u_sink_{n}") for n in range(len(wiring.sinks))]
        self._requests = 0
        self._posted: dict[tuple[int, str], int] = {}
        records.create_files(len(wiring.sources), len(wiring.sinks))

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
        received = {
            channel.name: records.read_sink(n, int(self._sinks[n].written.value), channel)
            for n, channel in enumerate(wiring.sinks)
        }
        starts, ends = {}, {}
        for n, channel in enumerate(wiring.sources):
            if request.count(channel):
                starts[channel.name], ends[channel.name] = records.read_packet_cycles(
                    n, int(self._sources[n].written.value), request.beats[channel.name].last
                )
        probed = {each.result: _take(each.result) for each in wiring.design.probes}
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
                stalls = channel.pauses(traffic, n)
                self._set(
                    transactor,
                    beats=request.count(channel),
                    stalls=stalls.longest << 48 | stalls.threshold << 32 | stalls.first_state,
                    holds=stalls.holds << 48 | stalls.hold << 24 | stalls.gap,
                )
                if not channel.is_source:
                    waits = traffic.ready_after_valid and channel.waits_for_valid
                    self._set(transactor, ready_after_valid=waits)
                elif request.count(channel):
                    records.write_source(n, request.beats[channel.name], channel)
        self._requests += 1
        if interruption := request.interruption:
            self._set(control, reset_delay=interruption.delay, blocked=interruption.blocked)
        self._set(
            control,
            reset_cycles=wiring.design.reset_cycles,
            reset_first=request.reset_first,
            settle_cycles=request.settle_cycles,
            patience=min(request.patience, 2**32 - 1),
            beats_before_reset=request.beats_before_reset,
            requests=self._requests,
        )

    def _set(self, transactor: Any, **values: int) -> None:
        """Only what has changed, as a write through cocotb costs as much as a hundred cycles."""
        for name, value in values.items():
            if self._posted.get((id(transactor), name)) != value:
                self._posted[id(transactor), name] = getattr(transactor, name).value = value

    def _failure(self, request: Request, received: Mapping[str, Beats]) -> Failure | None:
        control, wiring = self._control, self._wiring
        cycle, violations = int(control.failing_cycle.value), int(control.violations.value)
        for position, channel in enumerate(checked_channels(wiring) if violations else ()):
            if rule := violations >> RULE_BITS * position & (1 << RULE_BITS) - 1:
                return protocol.broken(protocol.ProtocolRule(rule), channel, cycle)
        if not control.hung.value:
            return None
        # The sinks are ready while the exchange settles, which may free the design.
        sent = {
            n.name: int(hdl.accepted.value) - int(hdl.late.value)
            for n, hdl in zip(wiring.sources, self._sources, strict=True)
        }
        taken = {name: int((n.cycle <= cycle).sum()) for name, n in received.items()}
        return hang(wiring, request, sent | taken, cycle)


def _take(name: str) -> bytes:
    """Leaves no file for the next exchange to empty, which would make ext4 write it to disk."""
    contents = Path(name).read_bytes()
    Path(name).unlink()
    return contents
