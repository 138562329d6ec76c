"""A transport on cocotbext-axi's source and sink, to show that another AXI agrees with ours."""

import logging
from dataclasses import replace

import numpy as np
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from npu_dv.kit.ports.drivers import AxisMonitor
from npu_dv.kit.ports.per_beat_transport import PerBeatTransport
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.traffic import Traffic


class CocotbextTransport(PerBeatTransport):
    """For streams without tuser. Our monitors only watch; the data scored is their sink's."""

    def _attach(self) -> AxisMonitor:
        harness = self._harness
        shared = (harness.clk, harness.rst_n, False)
        self._their_source = AxiStreamSource(AxiStreamBus.from_prefix(harness, "s_axis"), *shared)
        self._their_sink = AxiStreamSink(AxiStreamBus.from_prefix(harness, "m_axis"), *shared)
        for driver in (self._their_source, self._their_sink):
            driver.log.setLevel(logging.WARNING)
        return AxisMonitor(harness, self._output, harness.clk, **self._watch)

    def _start(self, beats: Beats, traffic: Traffic) -> None:
        self._their_source.set_pause_generator(traffic.source.pauses())
        self._their_sink.set_pause_generator(traffic.sink.pauses())
        for packet in np.split(beats.data, np.flatnonzero(beats.last)[:-1] + 1):
            self._their_source.send_nowait(packet.tobytes())

    def _settle(self) -> None:
        self._their_sink.clear_pause_generator()
        self._their_sink.pause = False

    def _finish(self) -> Beats:
        size = self._output.data.bytes
        packets = [self._output.no_beats()]
        while not self._their_sink.empty():
            frame = self._their_sink.recv_nowait(compact=False)
            data = np.array(frame.tdata, np.uint8).reshape(-1, size)
            packet = Beats.to_send(data, np.arange(len(data)) == len(data) - 1)
            packets.append(replace(packet, keep=np.array(frame.tkeep, bool).reshape(-1, size)))
        # A packet that never ended is still in their sink, so it comes from our monitor.
        theirs, watched = Beats.join(packets), self._received.take()
        timed = replace(
            theirs, cycle=watched.cycle[: len(theirs)], held=watched.held[: len(theirs)]
        )
        return Beats.join([timed, watched[len(theirs) :]])
