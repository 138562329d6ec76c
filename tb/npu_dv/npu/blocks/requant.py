"""npu_requant: its ports and its bins."""

from collections.abc import Mapping

import numpy as np

from npu_dv.kit.bench.timing import Timing
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.elaboration import Elaboration
from npu_dv.kit.ports.stream import Stream
from npu_dv.npu.block import int8_results
from npu_dv.npu.block_bins import word_results
from npu_dv.npu.held_results import HoldsResults
from npu_dv.npu.shared_waivers import ONE_TURN
from npu_dv.operators.operation import Fields
from npu_dv.operators.requant import LANE, USER, RequantBench
from npu_models import NpuConfig
from npu_models.numerics.arrays import INT8, SHIFTS
from npu_models.numerics.fixed_point import DOUBLE, scale_steps
from npu_models.numerics.layout import Lanes, Layout


class RequantBlock(HoldsResults, RequantBench):
    name = "requant"
    waivers = ONE_TURN
    unmixed = ("single_rounding",)
    instance = "u_convolver.u_requant"

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        return Design(
            top="npu_requant",
            parameters={"LANES": config.lanes, "MULTIPLIERS": config.requant_lanes},
            input=Stream("s_axis", Layout(Lanes(config.lanes, *LANE)), USER),
            output=int8_results(config.lanes),
        )

    @property
    def timing(self) -> Timing:
        return Timing(rate=self.config.requant_lanes / self.config.lanes, latency=5)

    def cover_fields(self, bins: Bins, sent: Fields, got: Fields) -> None:
        in_sight = word_results(bins, sent, got, self.lanes)
        acc, multiplier, shift = (sent[name][in_sight] for name in ("acc", "multiplier", "shift"))
        product, _, _ = scale_steps(acc, multiplier, shift)
        whole, right = (acc << np.maximum(shift, 0)) * multiplier, np.maximum(-shift, 0)
        single = np.broadcast_to(sent["single_round"], in_sight.shape)[in_sight] == 1
        bins.by_sign("tie.high_product", (whole % 2**31 == 2**30) & (right == 0), acc)
        bins.by_sign("tie.shift", ~single & (2 * (product % (1 << right)) == 1 << right), product)
        twice, once = (scale_steps(acc, multiplier, shift, rule)[1] for rule in (DOUBLE, "single"))
        bins.by_sign("single_rounding.differs", single & (once != twice), acc)
        bins.point("shift", shift, range(SHIFTS[0], SHIFTS[1] + 1))
        bins.point("zero_point", sent["zero_point"][in_sight.any(axis=1)], INT8)
        bins.by_sign("fault.left_shift", got["fault"] > sent["fault"], sent["acc"])
        bins.flag("fault.handed_in", got["fault"] & sent["fault"])

    def left_out(self, elaboration: Elaboration) -> Mapping[str, str]:
        reason = lacking_single_round(elaboration)
        return {"single_rounding": reason} if reason else {}


def lacking_single_round(elaboration: Elaboration) -> str:
    """An earlier requantizer has no such mode, and so never reads the bit that asks for it."""
    field, module = "single_round", "npu_requant"
    has = elaboration.reads(module, field, "s_axis_tuser", USER.slots[field].offset)
    return "" if has or not elaboration.contains(module) else f"{module} does not read {field}"
