"""A floating-point format, and what can be read off the bit pattern of one of its numbers."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

from npu_dv.kit.logic.terms import FALSE, Like, Term, constant, eq, field, ite, join, lt, ne, wrap
from npu_models.numerics.arrays import Array
from npu_models.numerics.floats import quietly

IN_THEORY = ("float16", "float32", "float64")  # Bitwuzla's wheel takes no other but float128
BEYOND_THEORY = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


@dataclass(frozen=True, repr=False)
class FloatFormat:
    dtype: np.dtype[Any]
    exponent_bits: int
    fraction_bits: int

    def __repr__(self) -> str:
        return self.dtype.name

    @property
    def in_theory(self) -> bool:
        return self.dtype.name in IN_THEORY

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def has_infinity(self) -> bool:
        return not self.dtype.name.endswith("fn")

    @property
    def too_large(self) -> int:
        """The first magnitude that is not finite."""
        infinity = (1 << self.exponent_bits) - 1 << self.fraction_bits
        return infinity if self.has_infinity else (1 << self.bits - 1) - 1

    @property
    def nan(self) -> int:
        """The positive quiet one."""
        return self.too_large | 1 << self.fraction_bits - 1

    def holds(self, other: "FloatFormat") -> bool:
        """Whether each of the other's numbers is one of its own."""
        return self is other or (
            self.bits > other.bits
            and self.exponent_bits >= other.exponent_bits
            and self.fraction_bits >= other.fraction_bits
        )

    def numbers(self, patterns: Array) -> Array:
        return patterns.astype(f"u{self.dtype.itemsize}").view(self.dtype)

    def patterns(self, numbers: Any) -> Array:
        """As terms are evaluated: in int64 if that holds them."""
        unsigned = quietly(np.asarray(numbers).astype)(self.dtype).view(f"u{self.dtype.itemsize}")
        return unsigned.astype(np.int64 if self.bits < 64 else object)

    def constant(self, number: float) -> Term:
        return constant(self.patterns([number])[0])

    def sign(self, x: Term) -> Term:
        return x >> self.bits - 1

    def magnitude(self, x: Term) -> Term:
        return wrap(x, self.bits - 1)

    def signed(self, sign: Like, magnitude: Like) -> Term:
        return join(sign, magnitude, self.bits - 1)

    def negated(self, x: Term) -> Term:
        return self.signed(self.sign(x) ^ 1, x)

    def is_zero(self, x: Term) -> Term:
        return eq(self.magnitude(x), 0)

    def is_finite(self, x: Term) -> Term:
        return lt(self.magnitude(x), self.too_large)

    def is_infinite(self, x: Term) -> Term:
        return eq(self.magnitude(x), self.too_large) if self.has_infinity else FALSE

    def is_nan(self, x: Term) -> Term:
        return lt(self.too_large - (not self.has_infinity), self.magnitude(x))

    def same(self, x: Term, y: Term) -> Term:
        """The same bits, or any two NaN."""
        return eq(x, y) | self.is_nan(x) & self.is_nan(y)

    def parts(self, x: Term) -> tuple[Term, Term]:
        """A finite number's size is the first times two to the second."""
        biased = field(x, self.fraction_bits, self.exponent_bits)
        normal = ne(biased, 0)
        exponent = ite(normal, biased, 1) - self.bias - self.fraction_bits
        return join(normal, x, self.fraction_bits), exponent


def is_float(dtype: Any) -> bool:
    return np.dtype(dtype).name in (*IN_THEORY, *BEYOND_THEORY)


def format_of(dtype: Any) -> FloatFormat:
    if not is_float(dtype):
        raise NotImplementedError(f"the type {np.dtype(dtype).name}")
    return _format_named(np.dtype(dtype).name)


@cache
def _format_named(name: str) -> FloatFormat:
    info = ml_dtypes.finfo(np.dtype(name))
    return FloatFormat(np.dtype(name), int(info.nexp), int(info.nmant))


FLOAT16, FLOAT32, FLOAT64 = map(format_of, IN_THEORY)
