"""Elementwise operations, in float32 and in bf16."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from npu_models.numerics.arrays import Array
from npu_models.numerics.floats import exp, quietly, require_one_of, single, to_bf16


def _sigmoid(a: Array) -> Array:
    return 1 / (1 + exp(-a))


FORMULAS: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "sigmoid": _sigmoid,
    "silu": lambda a: a * _sigmoid(a),
    "silu_mul": lambda a, b: a * _sigmoid(a) * b,
}


@quietly
def ideal(name: str, *operands: ArrayLike) -> Array:
    return FORMULAS[require_one_of("an operation", name, tuple(FORMULAS))](*map(single, operands))


def model(name: str, *operands: ArrayLike) -> Array:
    if name == "silu_mul":  # which stores its first product
        a, b = operands
        return model("mul", model("silu", a), b)
    return to_bf16(ideal(name, *map(to_bf16, operands)))
