"""Benches for the modules inside npu_softmax, which no regression runs.

An error in their last bits may show in no 8-bit result. A counterexample is then replayed here.
"""

from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.fields import Signed, Unsigned
from npu_dv.kit.ports.pins import Pins
from npu_dv.npu.block import Block
from npu_models.numerics.arrays import INT32, Array
from npu_models.reference.softmax import exp, reciprocal

_EXP_STAGES = 12


class ExpPart(Block):
    name = "softmax_exp"
    design = Design(
        top="npu_exp",
        reset=None,
        inputs={
            "arguments": Pins(
                valid="load_i[0]",
                delayed={f"load_i[{n}]": n for n in range(1, _EXP_STAGES)},
                a=Signed("a_i", range=(INT32[0], 0)),
            )
        },
        outputs={"results": Pins(latency=_EXP_STAGES, exponential=Unsigned("exp_o"))},
    )

    def reference(self, a: Array) -> dict[str, Array]:
        return {"exponential": exp(a)}


class ReciprocalPart(Block):
    name = "softmax_reciprocal"
    design = Design(
        top="npu_reciprocal",
        inputs={"fractions": Pins(start="start_i", hold=False, a=Unsigned("a_i"))},
        outputs={"results": Pins(done="!busy_o", level=True, reciprocal=Unsigned("result_o"))},
    )

    def reference(self, a: Array) -> dict[str, Array]:
        return {"reciprocal": reciprocal(a)}


PARTS: dict[str, type[Block]] = {each.name: each for each in (ExpPart, ReciprocalPart)}
