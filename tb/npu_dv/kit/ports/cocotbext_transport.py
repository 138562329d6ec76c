"""A transport on cocotbext-axi's source and sink, to show that another AXI agrees with ours."""

import logging
from dataclasses import replace

import numpy as np
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from npu_dv.kit.ports.drivers import AxisMonitor
from npu_dv.kit.ports.per_beat_transport import PerBeatTransport
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.transport import Request


class CocotbextTransport(PerBeatTransport):
    """For one stream each way, without tuser. Their sink's data is scored, and ours only watch."""

    def _attach(self) -> None:
        harness, (self._input,), (self._output,) = (
            self._harness,
            self._wiring.sources,
            self._wiring.sinks,
        )
        shared, self._sources = (harness.clk, harness.rst_n, False), []
        self._their_source = AxiStreamSource(
            AxiStreamBus.from_prefix(harness, self._input.name), *shared
        )
        self._their_sink = AxiStreamSink(
            AxiStreamBus.from_prefix(harness, self._output.name), *shared
        )
        for driver in (self._their_source, self._their_sink):
            driver.log.setLevel(logging.WARNING)
        self._monitors[self._output.name] = self._watching(AxisMonitor, self._output)

    def _start(self, request: Request) -> None:
        beats = request.beats[self._input.name]
        self._their_source.set_pause_generator(request.traffic.source.pauses())
        self._their_sink.set_pause_generator(request.traffic.sink.pauses())
        for packet in np.split(beats.data, np.flatnonzero(beats.last)[:-1] + 1):
            self._their_source.send_nowait(packet.tobytes())

    def _settle(self) -> None:
        self._their_sink.clear_pause_generator()
        self._their_sink.pause = False

    def _finish(self) -> dict[str, Beats]:
        name, stream = self._output.name, self._output.stream
        size, packets = stream.data.bytes, [stream.no_beats()]
        while not self._their_sink.empty():
            frame = self._their_sink.recv_nowait(compact=False)
            data = np.array(frame.tdata, np.uint8).reshape(-1, size)
            packet = Beats.to_send(data, np.arange(len(data)) == len(data) - 1)
            packets.append(replace(packet, keep=np.array(frame.tkeep, bool).reshape(-1, size)))
        # A packet that never ended is still in their sink, so it comes from our monitor.
        theirs, watched = Beats.join(packets), self._monitors[name].take()
        timed = replace(
            theirs, cycle=watched.cycle[: len(theirs)], held=watched.held[: len(theirs)]
        )
        return {name: Beats.join([timed, watched[len(theirs) :]])}
