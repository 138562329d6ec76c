"""The per-beat transport. It spends the same cycles on each step as the bulk one."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.design import VHDL
from npu_dv.kit.ports.drivers import AxisMonitor, AxisSink, AxisSource
from npu_dv.kit.ports.stream import Beats, Stream
from npu_dv.kit.ports.transport import (
    CLOCK_NS,
    Exchange,
    Request,
    hang,
    pulse,
)
from npu_dv.kit.ports.vhdl.translation import identifier
from npu_dv.kit.ports.wiring import Wiring

PULSE_CYCLES = 256
Watcher = TypeVar("Watcher", bound=AxisMonitor)


def on_harness(channel: Channel, wiring: Wiring) -> Stream:
    """Its stream, under the names that the harness gives its signals."""
    ports = {each: _spelled(channel.signal(each), wiring) for each in channel.stream.widths}
    return replace(channel.stream, ports=ports)


def _spelled(signal: str, wiring: Wiring) -> str:
    return identifier(signal) if wiring.design.language == VHDL else signal


def _unknown(_: int, bits: int) -> str:
    return "X" * bits


def _inverted(last: int, bits: int) -> int:
    return ~int(last) % (1 << bits)


class PerBeatTransport:
    def __init__(self, harness: Any, wiring: Wiring) -> None:
        self.cycle = 0
        self._harness = harness
        self._wiring = wiring
        self._failures: list[Failure] = []
        self._handshakes = 0
        if wiring.design.language == VHDL:
            list(harness)  # GHDL finds a name in backslashes only by going through them all
        harness.rst_n.value = 0
        Clock(harness.clk, CLOCK_NS, "ns").start(start_high=False)
        self._monitors = {each.name: self._watching(AxisMonitor, each) for each in wiring.sources}
        self._attach()

    def _watching(self, kind: type[Watcher], channel: Channel) -> Watcher:
        harness = self._harness
        monitor = kind(
            harness,
            on_harness(channel, self._wiring),
            harness.clk,
            reset_n=harness.rst_n,
            on_failure=self._failures.append,
        )
        monitor.channel = channel
        if channel.latency_error:
            monitor.mistimed = harness[_spelled(channel.signal("mistimed"), self._wiring)]
        return monitor

    def _attach(self) -> None:
        harness, wiring = self._harness, self._wiring
        self._sources = [
            AxisSource(harness, on_harness(each, wiring), harness.clk) for each in wiring.sources
        ]
        for channel, source in zip(wiring.sources, self._sources, strict=True):
            if channel.poison:  # an undriven bus is unknown only where there are four states
                source.junk = _inverted if source.bus.tdata.value.is_resolvable else _unknown
            else:
                source.drive_zeros()
        self._sinks = [self._watching(AxisSink, each) for each in wiring.sinks]
        self._monitors |= {sink.channel.name: sink for sink in self._sinks}
        self._finish()

    def _start(self, request: Request) -> None:
        traffic, self._handshakes = request.traffic, 0
        for n, (channel, source) in enumerate(
            zip(self._wiring.sources, self._sources, strict=True)
        ):
            source.stalls = channel.pauses(traffic, n)
            if request.count(channel):
                source.append(request.beats[channel.name])
        for n, sink in enumerate(self._sinks):
            waits = traffic.ready_after_valid and sink.channel.waits_for_valid
            sink.accept(sink.channel.pauses(traffic, n), ready_after_valid=waits)

    def _settle(self) -> None:
        for sink in self._sinks:
            sink.accept()

    def _finish(self) -> dict[str, Beats]:
        for source in self._sources:
            source.abandon()
        for sink in self._sinks:
            sink.refuse()
        return {sink.channel.name: sink.take() for sink in self._sinks}

    def _note_handshakes(self) -> None:
        """As hdl/npu_dv_control.sv does."""
        sources, sinks = self._wiring.sources, self._wiring.sinks
        for n in range(max(len(sources), len(sinks))):
            source, sink = (self._monitors[side[n % len(side)].name] for side in (sources, sinks))
            self._handshakes |= 1 << 16 * n + (source.handshake << 2 | sink.handshake)

    async def _pass(self, cycles: int = 1) -> None:
        """Acts between rising edges, where nothing races with the drivers."""
        counter = next(iter(self._monitors.values()))
        while cycles:
            await FallingEdge(self._harness.clk)
            if counter.cycle > self.cycle:  # the clock's first fall, from X, is no cycle
                self.cycle, cycles = counter.cycle, cycles - 1
            if self.cycle % PULSE_CYCLES == 0:
                pulse()

    async def _run(self, request: Request) -> Failure | None:
        """Until all has crossed, or the design hangs."""
        wiring, idle, moved = self._wiring, 0, dict.fromkeys(self._monitors, 0)
        interruption, due, delayed = request.interruption, request.beats_before_reset, 0
        awaited = wiring.channels.values() if request.drain else wiring.sources[:1]

        def valid(channel: Channel) -> bool:
            return bool(self._monitors[channel.name].bus.tvalid.value == 1)

        while not self._failures:
            await self._pass()
            self._note_handshakes()
            before, moved = moved, {name: len(each) for name, each in self._monitors.items()}
            surplus = any(moved[each.name] > request.count(each) for each in wiring.sinks)
            if surplus:
                break
            if interruption and sum(moved.values()) >= due:
                if (delayed := delayed + 1) > interruption.delay:
                    break
                for sink in self._sinks if interruption.blocked else ():
                    if sink.channel.stalls:
                        sink.refuse()
                continue
            if not interruption and all(moved[n.name] == request.count(n) for n in awaited):
                break
            our_turn = any(map(valid, wiring.sinks)) or any(
                moved[each.name] < request.count(each) and not valid(each)
                for each in wiring.sources
            )
            idle = 0 if moved != before else idle + (not our_turn)
            if idle >= request.patience:
                return hang(wiring, request, moved, self.cycle)
        return None

    async def _reset(self) -> None:
        self._harness.rst_n.value = 0
        for source in self._sources:
            source.withdraw()
        await self._pass(self._wiring.design.reset_cycles)
        self._harness.rst_n.value = 1

    async def exchange(self, request: Request) -> Exchange:
        wiring = self._wiring
        await self._pass()
        if request.reset_first:
            await self._reset()
        await self._pass()
        for channel in wiring.sources:  # what an abandoned source still sent
            self._monitors[channel.name].take()

        self._start(request)
        began, reset_cycle = self.cycle + 1, None
        hung = await self._run(request)
        if request.interruption:
            reset_cycle = self.cycle
            for sink in self._sinks:
                sink.refuse()
            await self._reset()
        if request.settle_cycles:
            self._settle()
            await self._pass(request.settle_cycles)
        received = self._finish()
        await self._pass()

        starts, ends = {}, {}
        for name, beats in request.beats.items():
            cycles = self._monitors[name].take().cycle
            last = beats.last[: len(cycles)]
            starts[name], ends[name] = cycles[np.append(True, last)[:-1]], cycles[last]
        failure = self._failures[0] if self._failures else hung
        return Exchange(
            received, starts, ends, failure, self._handshakes, began=began, reset_cycle=reset_cycle
        )
