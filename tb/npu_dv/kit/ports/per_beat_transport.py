"""The per-beat transport as a Transport. It spends the same cycles on each step as the bulk one."""

from dataclasses import replace
from typing import Any

import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.drivers import AxisMonitor, AxisSink, AxisSource
from npu_dv.kit.ports.stream import Beats, Stream
from npu_dv.kit.ports.traffic import Traffic
from npu_dv.kit.ports.transport import (
    CLOCK_NS,
    PULSE_FILE,
    SETTLE_CYCLES,
    STOP_FILE,
    Exchange,
    Request,
    hang,
)

PULSE_CYCLES = 256


def on_harness(stream: Stream, prefix: str) -> Stream:
    """The same stream, under the names that the harness gives its signals."""
    return replace(stream, ports={signal: f"{prefix}_{signal}" for signal in stream.widths})


class PerBeatTransport:
    def __init__(self, harness: Any, design: Design) -> None:
        self.cycle = 0
        self._harness = harness
        self._design = design
        self._failures: list[Failure] = []
        harness.rst_n.value = 0
        Clock(harness.clk, CLOCK_NS, "ns").start(start_high=False)
        self._watch = {"reset_n": harness.rst_n, "on_failure": self._failures.append}
        self._input = on_harness(design.input, "s_axis")
        self._output = on_harness(design.output, "m_axis")
        self._accepted = AxisMonitor(harness, self._input, harness.clk, **self._watch)
        self._received = self._attach()

    def _attach(self) -> AxisMonitor:
        harness = self._harness
        self._source = AxisSource(harness, self._input, harness.clk)
        self._sink = AxisSink(harness, self._output, harness.clk, **self._watch)
        self._sink.refuse()
        return self._sink

    def _start(self, beats: Beats, traffic: Traffic) -> None:
        self._source.stalls = traffic.source
        self._source.append(beats)
        self._sink.accept(traffic.sink, ready_after_valid=traffic.ready_after_valid)

    def _settle(self) -> None:
        self._sink.accept()

    def _finish(self) -> Beats:
        self._sink.refuse()
        return self._sink.take()

    async def _pass(self, cycles: int = 1) -> None:
        """Acts between rising edges, where nothing races with the drivers."""
        while cycles:
            await FallingEdge(self._harness.clk)
            if self._accepted.cycle > self.cycle:  # the clock's first fall, from X, is no cycle
                self.cycle, cycles = self._accepted.cycle, cycles - 1
            if self.cycle % PULSE_CYCLES == 0:
                with PULSE_FILE.open("a") as pulse:
                    pulse.write(".")
                if STOP_FILE.exists():
                    raise InterruptedError("the runner asked the simulator to stop")

    async def exchange(self, request: Request) -> Exchange:
        harness, beats = self._harness, request.beats
        await self._pass()
        if request.reset_first:
            harness.rst_n.value = 0
            await self._pass(self._design.reset_cycles)
            harness.rst_n.value = 1
        await self._pass()

        self._start(beats, request.traffic)
        idle, moved, hung = 0, (0, 0), None
        while not self._failures and not hung:
            await self._pass()
            before, moved = moved, (len(self._accepted), len(self._received))
            all_back = moved[1] == request.replies or not request.drain
            if moved[1] > request.replies or (moved[0] == len(beats) and all_back):
                break
            our_turn = harness.m_axis_tvalid.value == 1 or (
                moved[0] < len(beats) and harness.s_axis_tvalid.value != 1
            )
            idle = 0 if moved != before else idle + (not our_turn)
            if idle >= request.patience:
                hung = hang(self._design, request, *moved, self.cycle)
        if request.drain:
            self._settle()
            await self._pass(SETTLE_CYCLES)
        received = self._finish()
        await self._pass()

        accepted = self._accepted.take()
        ends = beats.last[: len(accepted)]
        starts = np.append(True, ends)[:-1]
        failure = self._failures[0] if self._failures else hung
        return Exchange(received, accepted.cycle[starts], accepted.cycle[ends], failure)
