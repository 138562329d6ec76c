"""Moves an operation's constants and data to the nearest that a design takes."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from npu_dv.operators.operation import Operation
from npu_dv.operators.simpler import members_of
from npu_models import Requant
from npu_models.numerics.arrays import INT8, Array
from npu_models.numerics.fixed_point import wide

Limits: TypeAlias = Callable[[str], tuple[int, int]]
# An operator's members, by the field that carries each
_CARRIED_BY = {
    **{name: name for name in ("zero_point", "input_zero_point", "weight_zero_point", "bias")},
    **{"weights": "weight", "source_lanes": "source_lane", "table": "x"},
}


def nearest_scale(
    real: ArrayLike, multipliers: tuple[int, int], shifts: tuple[int, int]
) -> tuple[Array, Array]:
    """The multiplier and shift within these limits, for a factor multiplier * 2^(shift - 31)."""
    real = np.maximum(real, 2.0**-100)
    shift = np.ceil(np.log2(real * 2.0**31 / max(multipliers[1], 1))).clip(*shifts)
    return wide(np.rint(real * 2.0 ** (31 - shift)).clip(*multipliers)), wide(shift)


def nearest_activation(activation: tuple[int, int], limits: Limits) -> tuple[int, int]:
    lowest = int(np.clip(min(activation[0], limits("act_max")[1]), *limits("act_min")))
    highest = int(np.clip(max(lowest, activation[1]), *limits("act_max")))
    return min(lowest, highest), highest


def _scale(multiplier: Any, shift: Any, limits: Limits, prefix: str = "") -> tuple[Any, Any]:
    multipliers, shifts = limits(f"{prefix}multiplier"), limits(f"{prefix}shift")
    fits = (np.clip(multiplier, *multipliers) == multiplier) & (np.clip(shift, *shifts) == shift)
    nearest = nearest_scale(multiplier * 2.0 ** (shift - 31), multipliers, shifts)
    return np.where(fits, multiplier, nearest[0])[()], np.where(fits, shift, nearest[1])[()]


def _folded(values: Any, limits: tuple[int, int]) -> Any:
    """Values beyond the limits spread over the whole range, but the ends of int8 stay ends."""
    x, (lowest, highest) = np.asarray(values), limits
    if ((x >= lowest) & (x <= highest)).all():
        return values
    folded = (wide(x) - lowest) % (highest - lowest + 1) + lowest
    return np.where(np.isin(x, INT8), wide(x).clip(lowest, highest), folded).astype(x.dtype)[()]


def _fitted(operator: Any, limits: Limits) -> Any:
    own = {each.name: getattr(operator, each.name) for each in fields(operator)}
    changes = {
        name: _fitted(part, limits) for name, part in own.items() if isinstance(part, Requant)
    }
    changes |= {n: _folded(own[n], limits(_CARRIED_BY[n])) for n in own.keys() & _CARRIED_BY}
    if "activation" in own:
        changes["activation"] = nearest_activation(own["activation"], limits)
    if "multiplier" in own:
        changes["multiplier"], changes["shift"] = _scale(own["multiplier"], own["shift"], limits)
    if "zero_points" in own:
        changes["zero_points"] = tuple(
            int(_folded(n, limits(f"{side}_zero_point")))
            for side, n in zip("ab", own["zero_points"], strict=True)
        )
    if "multipliers" in own:
        scales = zip(own["multipliers"], own["shifts"], ("a_", "b_"), strict=True)
        changes["multipliers"], changes["shifts"] = zip(
            *(_scale(m, s, limits, side) for m, s, side in scales), strict=True
        )
    if "unsloped" in own:
        changes["unsloped"] = _scale(own["unsloped"][0], own["unsloped"][1], limits, "a_")
    return replace(operator, **changes)


def within_limits(operation: Operation, limits: Limits, data: Sequence[str]) -> Operation:
    """`data` names the fields that carry the inputs."""
    inputs = [_folded(x, limits(name)) for x, name in zip(operation.inputs, data, strict=False)]
    return Operation(
        _fitted(operation.operator, limits), (*inputs, *operation.inputs[len(inputs) :])
    )


def without_faults(operation: Operation) -> Operation:
    """Where a result would overflow, its inputs become zero."""
    operator, inputs = operation.operator, operation.inputs
    if not (faults := operator.trace(*inputs)["fault"]).any():
        return operation
    zeros = getattr(
        operator, "zero_points", [getattr(operator, "input_zero_point", 0)] * len(inputs)
    )
    faults = faults if np.shape(faults) == inputs[0].shape else np.True_
    return replace(
        operation,
        inputs=tuple(
            np.where(faults, n, x).astype(x.dtype) for n, x in zip(zeros, inputs, strict=False)
        ),
    )


def is_same(first: Operation, second: Operation) -> bool:
    members = (
        [value for _, value in members_of(each.operator)] + list(each.inputs)
        for each in (first, second)
    )
    return all(np.array_equal(a, b) for a, b in zip(*members, strict=True))
