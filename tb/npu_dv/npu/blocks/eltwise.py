"""npu_eltwise: its ports and its bins."""

import numpy as np

from npu_dv.kit.bench.burst import Burst
from npu_dv.kit.bench.timing import Timing
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.ports.design import INPUT, Design
from npu_dv.kit.ports.stream import Stream
from npu_dv.npu.block import int8_results
from npu_dv.npu.block_bins import word_results
from npu_dv.npu.block_timing import overlapped
from npu_dv.npu.held_results import HoldsResults
from npu_dv.npu.shared_waivers import ROUNDS_TWICE
from npu_dv.operators.eltwise import USER, Eltwise, EltwiseBench
from npu_dv.operators.operation import Fields
from npu_models import NpuConfig
from npu_models.compiler.packets import int8
from npu_models.numerics.arrays import INT8
from npu_models.numerics.fixed_point import scale_steps
from npu_models.numerics.layout import Lanes, Layout


class EltwiseBlock(HoldsResults, EltwiseBench):
    name = "eltwise"
    waivers = ROUNDS_TWICE
    instance = "u_apu.u_eltwise"
    timing = Timing(latency=9)

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        data = Layout(Lanes(config.lanes, int8("a")), Lanes(config.lanes, int8("b")))
        return Design(
            top="npu_eltwise",
            parameters={"LANES": config.lanes, "MULTIPLIERS": max(1, config.requant_lanes // 2)},
            input=Stream("s_axis", data, USER),
            output=int8_results(config.lanes),
        )

    def busy_cycles(self, burst: Burst) -> int:
        """The scalers and then the requantizer, with a register between them."""
        codes = self.input.unpack(burst.request.beats[INPUT], "operation")[:, 0]
        turns = self.lanes // self.design.parameters["MULTIPLIERS"]
        return overlapped(np.where(codes == Eltwise.CLAMP, 1, 2), turns) - 1

    def cover_fields(self, bins: Bins, sent: Fields, got: Fields) -> None:
        in_sight = word_results(bins, sent, got, self.lanes).any(axis=1, keepdims=True)
        adds, faulted = sent["operation"] == 0, got["fault"] != 0
        bins.flag("operation.add", in_sight & adds)
        for code in list(Eltwise)[1:]:
            mine = sent["operation"] == code
            bins.flag(f"operation.{code.name.lower()}", in_sight & mine)
            if code not in (Eltwise.CLAMP, Eltwise.MAXIMUM, Eltwise.MINIMUM):
                bins.flag(f"fault.in_{code.name.lower()}", faulted & mine)
        side = np.sign(sent["a"] - sent["a_zero_point"])
        bins.point("prelu_side", side[(sent["operation"] == Eltwise.PRELU)[:, 0]], (-1, 0, 1))
        faulted &= adds
        scaled, blamed = np.zeros_like(sent["a"]), np.zeros_like(faulted)
        for name in "ab":
            bins.point(f"{name}_shift", sent[f"{name}_shift"][in_sight & adds], range(-31, 4))
            bins.point(f"{name}_zero_point", sent[f"{name}_zero_point"][in_sight & adds], INT8)
            centred = (sent[name] - sent[f"{name}_zero_point"]) << 20
            _, term, fault = scale_steps(centred, sent[f"{name}_multiplier"], sent[f"{name}_shift"])
            bins.flag(f"fault.{name}", faulted & fault)
            scaled, blamed = scaled + term, blamed | fault
        too_large = np.abs(scaled) > 2**31
        bins.by_sign("fault.sum", faulted & ~blamed & too_large, scaled)
        bins.flag("fault.requant", faulted & ~blamed & ~too_large)
        bins.point("zero_point", sent["zero_point"][in_sight & adds], INT8)
