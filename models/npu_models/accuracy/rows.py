"""Softmax, the two norms and router normalise: ideally, and as reduce programs."""

import numpy as np
from numpy.typing import ArrayLike

from npu_models.accuracy.reduce_program import (
    STEPS,
    Pass,
    ReduceProgram,
    checked_rows,
    checked_vector,
)
from npu_models.numerics.arrays import Array
from npu_models.numerics.floats import (
    exp,
    f32,
    format_named,
    in_order_sum,
    quietly,
    require_one_of,
    single,
)
from npu_models.vector.formats import ROW_MULTIPLE

ROW_OPERATIONS = ("softmax", "rms_norm", "layer_norm", "router_normalise")


@quietly
def ideal(
    name: str,
    x: ArrayLike,
    gain: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 0,
) -> Array:
    rows = single(x)
    if require_one_of("a row operation", name, ROW_OPERATIONS) == "softmax":
        exponentials = exp(rows - rows.max(axis=-1, keepdims=True))
        return exponentials / in_order_sum(exponentials)
    wide, width = rows.astype(np.float64), rows.shape[-1]
    if name == "router_normalise":
        return single(wide / in_order_sum(wide))
    if name == "layer_norm":
        wide = wide - in_order_sum(wide) / width
    scaled = wide * (1 / np.sqrt(in_order_sum(wide * wide) / width + float(f32(eps))))
    if name == "rms_norm":
        return single(scaled) * checked_vector("gain", gain, rows)
    return single(scaled * checked_vector("gain", gain, rows) + checked_vector("bias", bias, rows))


def program_for(name: str, width: int, eps: float = 0) -> ReduceProgram:
    constants = float(f32(1) / f32(width)), float(f32(eps) * f32(width) / f32(ROW_MULTIPLE))
    match require_one_of("a row operation", name, ROW_OPERATIONS):
        case "softmax":
            passes = Pass(pool="max"), Pass("exp_diff", verb="reciprocal")
            return ReduceProgram(passes, "mapped", ["factor"])
        case "rms_norm":
            squares = Pass("square", epsilon=True, verb="inv_sqrt")
            return ReduceProgram([squares], "input", ["gain", "factor"], *constants)
        case "layer_norm":
            variance = Pass("square_diff", epsilon=True, verb="inv_sqrt")
            return ReduceProgram([Pass(), variance], "input", STEPS, *constants)
    return ReduceProgram([Pass(verb="reciprocal")], "input", ["factor"])


def model(
    name: str,
    format_name: str,
    x: ArrayLike,
    gain: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 0,
) -> Array:
    chosen = format_named(format_name)
    return program_for(name, checked_rows(x).shape[-1], eps).run(lambda _: chosen, x, gain, bias)
