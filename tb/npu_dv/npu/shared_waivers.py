"""Paths of shared modules that one block ties off, and another takes."""

from npu_dv.kit.bench.waiver import Waiver
from npu_dv.operators.bench import OperatorBench

WHOLE_WORDS = (
    *OperatorBench.waivers,
    Waiver(
        "branch",
        "else",
        module="npu_ram",
        covered_by="top",
        reason="Only the activation memory writes part of a word",
    ),
)
ROUNDS_TWICE = (
    *OperatorBench.waivers,
    *(
        Waiver(
            kind,
            name,
            module="npu_scale",
            covered_by="requant",
            reason="Only the convolver's requantizer is ever asked to round once",
        )
        for kind, name in (("line", "block"), ("branch", "if"))
    ),
)
ONE_TURN = (
    *OperatorBench.waivers,
    Waiver(
        "branch",
        "cond_else",
        module="npu_requant",
        covered_by="reduce",
        reason="With a multiplier for each lane, every turn is the last",
    ),
)
