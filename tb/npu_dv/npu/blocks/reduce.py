"""npu_reduce: its ports and its bins."""

import numpy as np

from npu_dv.kit.bench.burst import Burst
from npu_dv.kit.bench.timing import Timing
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.ports.design import INPUT, Design
from npu_dv.kit.ports.stream import Stream
from npu_dv.npu.block import int8_results
from npu_dv.npu.block_bins import packet_starts
from npu_dv.npu.block_timing import packet_lengths
from npu_dv.npu.held_results import HoldsResults
from npu_dv.npu.shared_waivers import ROUNDS_TWICE
from npu_dv.operators.operation import Fields
from npu_dv.operators.reduce import USER, Reduce, ReduceBench
from npu_models import NpuConfig
from npu_models.compiler.packets import int8
from npu_models.numerics.arrays import INT8
from npu_models.numerics.layout import Lanes, Layout


class ReduceBlock(HoldsResults, ReduceBench):
    name = "reduce"
    waivers = ROUNDS_TWICE
    instance = "u_apu.u_reduce"
    timing = Timing(latency=5)

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        return Design(
            top="npu_reduce",
            parameters={"LANES": config.lanes},
            input=Stream("s_axis", Layout(Lanes(config.lanes, int8("x"))), USER),
            output=int8_results(config.lanes),
        )

    def busy_cycles(self, burst: Burst) -> int:
        return int((packet_lengths(burst.request.beats[INPUT].last) + self.lanes - 1).sum()) + 1

    def cover_fields(self, bins: Bins, sent: Fields, got: Fields) -> None:
        starts = packet_starts(sent["last"])
        packets = {name: values[starts] for name, values in sent.items()}
        live, beats = (
            np.arange(self.lanes) < packets["lanes"],
            np.diff(starts, append=len(sent["x"])),
        )
        operation, good = packets["operation"], live & (got["fault"] == 0)
        bins.results(got["result"][good])
        bins.point("lanes", packets["lanes"], range(1, self.lanes + 1))
        for code in Reduce:
            bins.flag(
                f"operation.{code.name.lower()}", good & (operation == code) & (got["result"] != 0)
            )
        bins.point("beat_bits", np.frexp(beats)[1], (*range(1, 10), 16))
        for name in ("input_zero_point", "zero_point"):
            bins.point(name, packets[name][operation == Reduce.SUM], INT8)
        largest = np.maximum.reduceat(sent["x"], starts).repeat(beats, axis=0)
        repeated = np.add.reduceat((sent["x"] == largest).astype(int), starts) > 1
        bins.flag("equal_maxima", live & repeated & (operation == Reduce.ARG_MAX_LOW))
        bins.flag("fault.left_shift", got["fault"])
