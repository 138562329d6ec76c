"""npu_softmax: its ports and its bins."""

import numpy as np

from npu_dv.kit.bench.burst import Burst
from npu_dv.kit.bench.timing import Timing
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.ports.design import INPUT, Design
from npu_dv.kit.ports.stream import Stream
from npu_dv.npu.block_bins import packet_starts
from npu_dv.npu.block_timing import SOFTMAX_ROW, packet_lengths
from npu_dv.npu.held_results import HoldsResults
from npu_dv.npu.shared_waivers import WHOLE_WORDS
from npu_dv.operators.operation import Fields
from npu_dv.operators.softmax import USER, SoftmaxBench
from npu_models import NpuConfig
from npu_models.compiler.packets import LONGEST_SOFTMAX, int8
from npu_models.numerics.arrays import INT8
from npu_models.numerics.fixed_point import rshift
from npu_models.numerics.layout import Field, Layout
from npu_models.reference.softmax import exponentials


class SoftmaxBlock(HoldsResults, SoftmaxBench):
    name = "softmax"
    waivers = WHOLE_WORDS
    instance = "u_apu.u_softmax"
    timing = Timing(latency=1)
    filling_test = "pairs"

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        return Design(
            top="npu_softmax",
            input=Stream("s_axis", Layout(int8("x")), USER),
            output=Stream("m_axis", Layout(int8("result")), Layout(Field("fault", 1))),
        )

    def busy_cycles(self, burst: Burst) -> int:
        return int((3 * packet_lengths(burst.request.beats[INPUT].last) + SOFTMAX_ROW).sum())

    def cover_fields(self, bins: Bins, sent: Fields, got: Fields) -> None:
        starts, x, shift = packet_starts(sent["last"]), sent["x"][:, 0], sent["shift"][:, 0]
        lengths = np.diff(starts, append=len(x))
        distance = np.maximum.reduceat(x, starts).repeat(lengths) - x
        beyond = distance - (31 << 26 >> shift)
        bins.point("from_diff_min", beyond[distance > 0], (-1, 0, 1))
        bins.point("shift", shift[starts], range(1, 32))
        bins.point("length", lengths, (1, 2, LONGEST_SOFTMAX - 1, LONGEST_SOFTMAX))
        # Rows repeat their settings and distances, and each distinct one needs one exponential.
        keys, which = np.unique(
            sent["multiplier"][:, 0] << 16 | shift << 8 | distance, return_inverse=True
        )
        terms = rshift(exponentials(keys & 255, keys >> 16, keys >> 8 & 255), 12)[which]
        bins.point("sum_bits", np.frexp(np.add.reduceat(terms, starts))[1], range(20, 33))
        bins.point("rail", got["result"][got["fault"] == 0], INT8)
        bins.flag("fault.sum", got["fault"])
