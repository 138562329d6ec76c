"""fp32 bit patterns aimed at the corners. Uniform bits almost never tie, cancel or underflow."""

import ml_dtypes
import numpy as np

from npu_dv.operators.draw import OperatorDraw
from npu_models.numerics.arrays import Array, Shape
from npu_models.numerics.floats import quietly
from npu_models.vector.formats import Format

FRACTION, ONE, INFINITY = 2**23 - 1, 0x3F80_0000, 0x7F80_0000


def one_of(draw: OperatorDraw, shape: Shape, *options: Array | int) -> Array:
    return np.choose(draw.integers(0, len(options) - 1, shape), np.broadcast_arrays(*options))


def patterns(draw: OperatorDraw, shape: Shape, bits: int) -> Array:
    """Noise, a few ones, a few zeros, runs of either, and noise that ends in such a run."""
    noise, (first, second, third) = (
        draw.integers(0, 2**bits - 1, shape),
        1 << draw.integers(0, bits, (3, *shape)),
    )
    sparse = one_of(draw, shape, 0, first, first | second, first | second | third, first - second)
    either = one_of(draw, shape, noise, noise & -first, noise & -first | second, sparse, sparse)
    return one_of(draw, shape, either, either, ~either) & 2**bits - 1


def assembled(draw: OperatorDraw, exponents: Array, fractions: Array | None = None) -> Array:
    shape = exponents.shape
    fractions = patterns(draw, shape, 23) if fractions is None else fractions
    signs = draw.integers(0, 1, shape) << 31
    return (signs | exponents.clip(0, 255) << 23 | fractions).astype(np.uint32)


def corners(draw: OperatorDraw, shape: Shape) -> Array:
    ends = one_of(draw, shape, 0, 0, 0, 1, 2, 253, 254, 255, 255)
    anywhere, middle = draw.integers(0, 255, shape), draw.integers(100, 160, shape)
    return assembled(draw, one_of(draw, shape, ends, anywhere, middle))


def _exponents(x: Array) -> Array:
    return (x >> 23 & 255).astype(np.int64)


def addends(draw: OperatorDraw, shape: Shape) -> tuple[Array, Array]:
    """At every alignment, and so alike that they cancel to any depth."""
    a = corners(draw, shape)
    gap = one_of(draw, shape, draw.integers(-28, 28, shape), draw.integers(-2, 2, shape))
    twin = a ^ (patterns(draw, shape, 24) >> draw.integers(0, 24, shape)).astype(np.uint32)
    twin ^= draw.integers(0, 1, shape).astype(np.uint32) << 31
    near = assembled(draw, _exponents(a) + gap)
    # Exactly half of a's last place, but for one bit anywhere below that
    gap, lone = draw.integers(1, 24, shape), 1 << draw.integers(0, 22, shape)
    half = 1 << gap - 1
    fraction = (patterns(draw, shape, 23) & -half | half | lone % half) & FRACTION
    past_a_tie = assembled(draw, _exponents(a) - gap, fraction)
    return a, one_of(draw, shape, near, near, past_a_tie, past_a_tie, twin, corners(draw, shape))


def _towards_the_ends(draw: OperatorDraw, x: Array) -> Array:
    """Powers of two that take a number to the ends of the range, and past them."""
    shape = x.shape
    subnormal, overflow = draw.integers(-26, 2, shape), draw.integers(252, 256, shape)
    return one_of(draw, shape, subnormal, overflow, draw.integers(0, 255, shape)) - _exponents(x)


def factors(draw: OperatorDraw, shape: Shape) -> tuple[Array, Array]:
    a = corners(draw, shape)
    aimed = assembled(draw, _towards_the_ends(draw, a) + 127)
    b = one_of(draw, shape, aimed, aimed, corners(draw, shape))
    return tuple(np.where(draw.rng.random(shape) < 0.25, _past_a_tie(draw, shape), (a, b)))


def _past_a_tie(draw: OperatorDraw, shape: Shape) -> tuple[Array, Array]:
    """Factors whose product's low half is often a tie but for one bit, down to the very last."""
    odd = inverse = draw.integers(2**23, 2**24 - 1, shape) | 1
    for _ in range(3):  # each Newton step doubles the right bits of an inverse modulo 2^24
        inverse = inverse * ((2 - odd * inverse) % 2**24) % 2**24
    low_half = 2**23 | 1 << one_of(draw, shape, 0, draw.integers(0, 22, shape))
    a, b = (
        assembled(draw, draw.integers(100, 160, shape), each & FRACTION)
        for each in (odd, low_half * inverse)
    )
    return a, b


def sticky_addends() -> Array:
    """Pairs whose sum is a tie but for one bit, for every such bit at every alignment."""
    return np.array(
        [
            (ONE | 1 << 22, ONE - (gap << 23) | (1 << gap - 1 | 1 << lone) & FRACTION)
            for gap in range(2, 25)
            for lone in range(gap - 1)
        ]
    )


def sticky_factors() -> Array:
    """Likewise for products: in the low half, and then in the high half of a subnormal."""
    low = [(ONE | 2, ONE | 1 << 21 | 1 << lone) for lone in range(1, 21)]
    tiny = [((52 << 23) | 1 << lone, 52 << 23) for lone in range(23)]  # 2^-75, twice
    return np.array([*low, *tiny])


def nearly_special() -> Array:
    """Pairs of zero or infinity, and a number that is one bit from either."""
    lone = 1 << np.arange(31)
    pairs = np.array([(n, x) for n in (0, INFINITY) for x in (*lone, *lone[:23] | INFINITY)])
    return np.vstack([pairs, pairs[:, ::-1]])


def scalings(draw: OperatorDraw, shape: Shape) -> tuple[Array, Array]:
    a = corners(draw, shape)
    powers = one_of(draw, shape, _towards_the_ends(draw, a), patterns(draw, shape, 32))
    return a, powers.astype(np.uint32)


@quietly
def narrowings(draw: OperatorDraw, shape: Shape, format: Format) -> Array:
    """At a format's ties and one bit to either side, from its smallest number past its largest."""
    if format.is_float:
        limits = ml_dtypes.finfo(format.dtype)
        kept, lowest, highest = limits.nmant, limits.minexp, limits.maxexp
    else:
        kept = lowest = 31
        highest = {Format.INT32: 32, Format.INT8: 8}.get(format, 4)
    exponents = draw.integers(lowest - kept - 3, highest + 1, shape)
    ends = one_of(
        draw, shape, highest - 1, highest - 2, draw.integers(-3, 1, shape) + lowest - kept
    )
    exponents = one_of(draw, shape, exponents, exponents, ends)
    half = 1 << (22 - kept + np.maximum(lowest - exponents, 0)).clip(0, 23)
    tie = patterns(draw, shape, 23) & -half | half
    step = (1 << draw.integers(0, 22, shape)) % half
    fractions = tie + step * draw.integers(-1, 1, shape) & FRACTION
    aimed = assembled(draw, exponents + 127, fractions)
    return one_of(draw, shape, aimed, aimed, assembled(draw, exponents + 127), corners(draw, shape))


@quietly
def ordinary(draw: OperatorDraw, shape: Shape, format: Format) -> Array:
    """Values of a format, nearly all of a size at which sums and functions stay finite."""
    if not format.is_float:
        limit = {Format.INT32: 2**20, Format.INT8: 128, Format.INT4: 8, Format.BOOL: 1}[format]
        return draw.integers(-limit, limit - 1, shape).astype(format.dtype)
    values = draw.rng.normal(0, 2, shape).astype(np.float32)
    rare = draw.rng.random(shape) < 0.02
    return np.where(rare, corners(draw, shape).view(np.float32), values).astype(format.dtype)
