"""npu_pool: its ports and its bins."""

import numpy as np

from npu_dv.kit.bench.burst import Burst
from npu_dv.kit.bench.timing import Timing
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.ports.design import INPUT, Design
from npu_dv.kit.ports.stream import Stream
from npu_dv.npu.block import Block, int8_results
from npu_dv.npu.block_bins import packet_starts, word_results
from npu_dv.npu.block_timing import overlapped, packet_lengths
from npu_dv.operators.operation import Fields
from npu_dv.operators.pool import USER, PoolBench
from npu_models import NpuConfig
from npu_models.compiler.packets import int8
from npu_models.numerics.layout import Lanes, Layout


class PoolBlock(Block, PoolBench):
    name = "pool"
    instance = "u_apu.u_pool"
    timing = Timing(latency=1)

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        return Design(
            top="npu_pool",
            parameters={"LANES": config.lanes},
            input=Stream("s_axis", Layout(Lanes(config.lanes, int8("x"))), USER),
            output=int8_results(config.lanes),
        )

    def busy_cycles(self, burst: Burst) -> int:
        sent = burst.request.beats[INPUT]
        averages = self.input.unpack(sent[sent.last], "average")[:, 0]
        return overlapped(packet_lengths(sent.last), np.where(averages, 10, 2))

    def cover_fields(self, bins: Bins, sent: Fields, got: Fields) -> None:
        starts, counted = packet_starts(sent["last"]), 1 - sent["padding"]
        windows = {name: values[starts] for name, values in sent.items()}
        in_sight = word_results(bins, windows, got, self.lanes)
        taps, total, padding = (
            np.add.reduceat(x, starts) for x in (counted, counted * sent["x"], sent["padding"])
        )
        for name, average in (("max", 0), ("average", 1)):
            bins.flag(f"window.{name}.whole", (windows["average"] == average) & (padding == 0))
            bins.flag(
                f"window.{name}.padded", (windows["average"] == average) & (padding * taps > 0)
            )
        averaged = in_sight & (windows["average"] == 1)
        bins.by_sign("tie.average", averaged & (2 * (total % np.maximum(taps, 1)) == taps), total)
        bins.point("tap_bits", np.frexp(taps[windows["average"] == 1])[1], range(1, 17))
        bins.flag("fault.empty_window", got["fault"])
