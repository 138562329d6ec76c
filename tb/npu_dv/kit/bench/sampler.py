"""Samples each phase of a case."""

import numpy as np

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.case import Phase
from npu_dv.kit.bench.observer import Observer
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.ports.stream import Beats, Stream
from npu_dv.kit.ports.transport import Exchange, Request
from npu_dv.npu import block_bins as blocks
from npu_dv.npu.blocks.vpu_bins import vpu
from npu_dv.npu.top import bins as top

BLOCKS = vars(blocks) | {"vpu": vpu}
STATES = ("idle", "starved", "held", "moving")  # by {tvalid, tready}


class Sampler(Observer):
    def __init__(self, bench: Bench) -> None:
        self._bench, self._bins = bench, Bins()
        self._sample(bench.design.input.no_beats(), bench.design.output.no_beats())
        self._stalls(0, interrupted=False)

    @property
    def hits(self) -> dict[str, int]:
        return {f"{self._bench.name}.{name}": count for name, count in self._bins.hits.items()}

    def after(self, phase: Phase, request: Request, exchange: Exchange) -> None:
        self._stalls(exchange.handshakes, interrupted=not request.drain)
        if request.drain and not exchange.failure and len(exchange.received) == request.replies:
            self._sample(request.beats, exchange.received)

    def _sample(self, sent: Beats, got: Beats) -> None:
        bench = self._bench
        if bench.name == "top":
            top.sample(self._bins, sent, got, bench.config)
        elif not bench.adapter and (sample := BLOCKS.get(bench.name)):
            fields = _fields(bench.design.input, sent), _fields(bench.design.output, got)
            sample(self._bins, *fields, bench.config)

    def _stalls(self, handshakes: int, *, interrupted: bool) -> None:
        """Bit {input's tvalid, tready, output's tvalid, tready} is set if a cycle had those."""
        seen = np.array([handshakes >> n & 1 for n in range(16)]).reshape(4, 4)
        for code, state in enumerate(STATES):
            self._bins.flag(f"stall.input.{state}", seen[code].any())
            self._bins.flag(f"stall.output.{state}", seen[:, code].any())
        self._bins.flag("stall.both_held", seen[2, 2])
        self._bins.flag("stall.reset_in_mid_packet", interrupted)


def _fields(stream: Stream, beats: Beats) -> blocks.Fields:
    return {name: stream.unpack(beats, name) for name in stream.slots} | {"last": beats.last}
