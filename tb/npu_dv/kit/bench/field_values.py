"""Values for any field. Uniform ones would rarely be small, tie, or come close to each other."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from npu_dv.kit.bench.draw import Draw
from npu_dv.kit.ports.operand import Operand
from npu_models.numerics.arrays import Array, Shape
from npu_models.numerics.floats import quietly


def corners_of(operand: Operand) -> list[Any]:
    if operand.choices:
        return list(operand.choices)
    if operand.float_type:
        info = ml_dtypes.finfo(operand.float_type)
        sizes = [0, 1, info.smallest_subnormal, info.smallest_normal, info.max, np.inf, np.nan]
        values = np.array([*sizes, *(-float(n) for n in sizes), *(operand.limits or ())], float)
        return _representable(operand, values)[~operand.outside(values)].tolist()
    lowest, highest, middle = operand.lowest, operand.highest, (operand.field.highest + 1) // 2
    near = (lowest, highest, lowest + 1, highest - 1, 0, 1, -1, middle, middle - 1)
    return [each for each in dict.fromkeys(near) if lowest <= each <= highest]


def extremes_of(operand: Operand) -> list[Any]:
    if operand.float_type and not operand.limits:
        return [sign * float(ml_dtypes.finfo(operand.float_type).max) for sign in (-1, 1)]
    return [1] if operand.kind == "mask" else [operand.lowest, operand.highest]


def among(draw: Draw, operand: Operand, options: Sequence[Any], shape: Shape) -> Array:
    chosen = np.array(options, operand.dtype)[draw.integers(0, len(options) - 1, shape or 1)]
    return chosen.reshape(shape)


def values_of(draw: Draw, operand: Operand, shape: Shape) -> Array:
    """In one of several styles, and always within the field's limits."""
    if operand.kind == "mask":
        return _mask(draw, operand, shape)
    if operand.kind == "id":
        few = _integers(draw, operand, (draw.integer(1, 4),)).tolist()
        return among(draw, operand, few[: 1 if operand.per_operation else None], shape)
    values = (_floats if operand.float_type else _integers)(draw, operand, shape or (1,))
    return values.reshape(shape)


def _integers(draw: Draw, operand: Operand, shape: Shape) -> Array:
    if operand.choices:
        return among(draw, operand, operand.choices, shape)
    lowest, highest = operand.lowest, operand.highest
    bits = (highest - lowest).bit_length()
    # Sums of two values must not wrap.
    work = np.int64 if max(-lowest, highest) < 2**61 else object

    def uniform(size: Shape = shape) -> Array:
        return draw.exact(lowest, highest, size).astype(work)

    def powers(size: Shape) -> Array:
        return draw.integers(0, max(bits - 1, 0), size).astype(work)

    def noise(size: Shape) -> Array:
        """Of either sign, and of as many bits as chance gives each part of this size."""
        return draw.exact(-(1 << bits) // 2, (1 << bits) // 2, shape).astype(work) >> powers(size)

    def small(size: Shape) -> Array:
        values = operand.plainest + noise(size)
        return np.where(values < lowest, 2 * operand.plainest - values, values)

    def round_numbers() -> Array:
        zeros = powers(draw.choice((shape, (1,))))
        return (
            (small(shape) >> zeros | 1) << zeros
            if draw.chance(0.5)
            else uniform() >> zeros << zeros
        )

    styles: tuple[Callable[[], Array], ...] = (
        uniform,
        uniform,
        lambda: small(shape),
        lambda: small((1,)),
        lambda: small((1,)),
        lambda: uniform((*shape[:1], *(1,) * len(shape[1:]))) + noise((1,)),  # around a level
        round_numbers,
        lambda: round_numbers() + draw.integers(-1, 1, shape),
        lambda: np.where(
            draw.rng.random(shape) < 0.3,
            among(draw, operand, corners_of(operand), shape),
            uniform(),
        ),
    )
    values = draw.choice(styles)()
    return np.where((values < lowest) | (values > highest), uniform(), values).astype(operand.dtype)


@quietly
def _representable(operand: Operand, values: Array) -> Array:
    return values.astype(operand.float_type).astype(float)


@quietly
def _floats(draw: Draw, operand: Operand, shape: Shape) -> Array:
    size = operand.field.bits // 8
    any_bits = np.frombuffer(draw.rng.bytes(size * math.prod(shape)), operand.float_type).reshape(
        shape
    )
    ordinary = draw.rng.normal(0, 2.0 ** draw.integer(-3, 4), shape)
    corners = among(draw, operand, corners_of(operand), shape)
    spiced = np.where(draw.rng.random(shape) < 0.2, corners, ordinary)
    values = _representable(
        operand, draw.choice((ordinary, ordinary, spiced, any_bits.astype(float)))
    )
    if operand.limits:
        inside = _representable(operand, draw.rng.uniform(operand.lowest, operand.highest, shape))
        values = np.where(operand.outside(values), inside, values)
    return np.where(operand.outside(values), corners, values)


def _mask(draw: Draw, operand: Operand, shape: Shape) -> Array:
    """Whole beats, but for a ragged tail at the end of most packets."""
    if operand.sparse:
        return (draw.rng.random(shape) < draw.choice((0.2, 0.5, 0.9))).astype(np.int64)
    packets = shape[0] if operand.framing.in_packets and not operand.framing.once else 1
    live = np.ones(shape, np.int64).reshape(packets, -1, operand.count)
    kept = np.where(
        draw.rng.random(packets) < 0.7, draw.integers(1, operand.count, packets), operand.count
    )
    live[:, -1] = np.arange(operand.count) < kept[:, None]
    return live.reshape(shape)
