"""An RMS norm in tf32 with a switch for each rounding, and the fast reciprocal square root."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from npu_models.accuracy.reduce_program import ReduceProgram, checked_rows, checked_vector
from npu_models.numerics.arrays import Array
from npu_models.numerics.errors import ParameterError
from npu_models.numerics.floats import (
    away,
    chop,
    f32,
    in_order_sum,
    quietly,
    require_one_of,
    single,
)
from npu_models.vector.formats import ROW_MULTIPLE

SWITCHES = (
    *("wide_square", "wide_sum", "wide_x", "wide_factor", "wide_gain", "wide_partial"),
    *("narrow", "nearest_inputs", "nearest_results"),
    *("fast_rsqrt", "skew_rsqrt", "skip_gain", "fold_gain"),
)


@quietly
def fast_rsqrt(x: ArrayLike) -> Array:
    """For positive normal numbers: a guess from the bits, a polynomial, and one Newton step."""
    x = single(x)
    guess = np.asarray(np.uint32(0x5F1110A0) - (x.view(np.uint32) >> 1)).view(f32)
    miss = -(guess * (x * guess))
    root = guess * (f32(2.2825186) + miss * (f32(2.2533049) + miss))
    return (1 - root * (x * root)) * (root * f32(0.5)) + root


@quietly
def head_norm(
    program: ReduceProgram, switches: Collection[str], x: ArrayLike, gain: ArrayLike | None = None
) -> Array:
    """With no switch it gives what the program gives in tf32."""
    _require_rms_norm(program)
    on = {require_one_of("a switch", name, SWITCHES) for name in switches}
    bits, rows = 13 + ("narrow" in on), checked_rows(x)

    def given(value: ArrayLike) -> Array:
        return away(value, bits) if "nearest_inputs" in on else single(value)

    def result(value: Array) -> Array:
        return away(value, bits) if "nearest_results" in on else value

    def load(which: str, value: Array) -> Array:
        return value if f"wide_{which}" in on else chop(value, bits)

    scaler = chop(given(program.scaler), bits)
    total = in_order_sum(load("sum", result(np.square(load("square", given(rows))))) * scaler)
    if program.passes[0].epsilon:
        total = total + f32(ROW_MULTIPLE) * chop(given(program.eps_const), bits) * scaler
    root = fast_rsqrt(total) if "fast_rsqrt" in on else 1 / np.sqrt(total)
    factor = load("factor", result(root * f32(1.001) if "skew_rsqrt" in on else root))
    values = load("x", given(rows))
    if "gain" not in program.steps or "skip_gain" in on:
        return result(values * factor)
    gains = load("gain", given(checked_vector("gain", gain, rows)))
    if "fold_gain" in on:
        return result(values * load("partial", result(gains * factor)))
    return result(load("partial", result(values * gains)) * factor)


def _require_rms_norm(program: ReduceProgram) -> None:
    passes = [(each.map, each.pool, each.verb) for each in program.passes]
    steps = set(program.steps) - {"gain"}
    if passes != [("square", "sum", "inv_sqrt")] or (program.source, steps) != (
        "input",
        {"factor"},
    ):
        raise ParameterError(
            "head norm takes one pass of square, sum and inv_sqrt, then the input through factor "
            "or through gain and factor"
        )
