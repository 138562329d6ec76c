"""npu_mac_array: its ports and its bins."""

import numpy as np

from npu_dv.kit.bench.burst import Burst
from npu_dv.kit.bench.timing import Timing
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.ports.design import INPUT, Design
from npu_dv.kit.ports.stream import Stream
from npu_dv.npu.block import Block
from npu_dv.npu.block_bins import packet_starts
from npu_dv.npu.block_timing import overlapped, packet_lengths
from npu_dv.operators.mac_array import LANE, USER, MacArrayBench
from npu_dv.operators.operation import Fields
from npu_models import NpuConfig
from npu_models.compiler.packets import int8
from npu_models.numerics.arrays import INT8
from npu_models.numerics.layout import Field, Lanes, Layout


class MacArrayBlock(Block, MacArrayBench):
    name = "mac_array"
    instance = "u_convolver.u_mac_array"
    timing = Timing(latency=1)

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        data = Layout(Lanes(config.rows * config.lanes, int8("x")), Lanes(config.lanes, *LANE))
        sums = Layout(Lanes(config.lanes, Field("result", 32, signed=True)))
        return Design(
            top="npu_mac_array",
            parameters={"ROWS": config.rows, "LANES": config.lanes},
            input=Stream("s_axis", data, USER),
            output=Stream(
                "m_axis", sums, Layout(Lanes(config.lanes, Field("fault", 1))), keep=True
            ),
        )

    def busy_cycles(self, burst: Burst) -> int:
        sent = burst.request.beats[INPUT]
        return overlapped(
            packet_lengths(sent.last), self.input.unpack(sent[sent.last], "rows")[:, 0]
        )

    def cover_fields(self, bins: Bins, sent: Fields, got: Fields) -> None:
        starts = packet_starts(sent["last"])
        rows, lanes = sent["rows"][starts, 0], sent["lanes"][starts, 0]
        for count in range(1, self.rows + 1):
            bins.point(f"tile.{count}", lanes[rows == count], range(1, self.lanes + 1))
        terms = np.diff(starts, append=len(sent["last"]))
        bins.flag("terms.one", terms == 1)
        bins.flag("terms.fewer_than_rows", terms < rows)
        bins.flag("terms.as_many_as_rows", terms == rows)
        bins.flag("terms.over_500", terms > 500)
        for zero_point in INT8:
            chosen = sent["input_zero_point"] == zero_point
            bins.point(f"zero_points.{zero_point}", sent["weight_zero_point"][chosen], INT8)
        live = np.arange(self.lanes) < sent["lanes"]
        bins.point("source_lane", sent["source_lane"][live], range(self.lanes))
        # A sum that faulted has usually wrapped, so its sign tells which end it left by.
        bins.by_sign("fault.partial_sum", got["fault"] != 0, -got["result"])
