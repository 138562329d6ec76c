"""What a lane computes, on the bits of its registers. numpy and ml_dtypes do all the rounding."""

from collections.abc import Callable

import numpy as np

from npu_models.numerics.arrays import Array
from npu_models.numerics.floats import f32, quietly
from npu_models.vector.formats import Format
from npu_models.vector.instructions import Code

u32 = np.uint32
NAN = 0x7FC0_0000  # the only one that arithmetic gives
_NARROW_NANS = {Format.FP16: 0x7E00_0000, Format.FP8E5M2: 0x7E00_0000, Format.FP8E4M3: 0x7F00_0000}
_INTEGER_BITS = {Format.INT32: 32, Format.INT8: 8, Format.INT4: 4}


def _bits(x: Array) -> Array:
    return np.where(np.isnan(x), u32(NAN), x.view(u32))


def _on_floats(function: Callable[..., Array]) -> Callable[..., Array]:
    def on_bits(*operands: Array) -> Array:
        return _bits(function(*(x.view(f32) for x in operands)).astype(f32, copy=False))

    return on_bits


def _scale(a: Array, b: Array) -> Array:
    return _bits(np.ldexp(a.view(f32), (b << u32(22)).view(np.int32) >> 22))


def _exponent(a: Array) -> Array:
    x = a.view(f32)
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, 0).astype(u32)


@quietly
def widen(a: Array, format: Format) -> Array:
    if format in (Format.FP32, Format.TF32, Format.BF16):
        return a & u32({Format.TF32: 0xFFFF_E000, Format.BF16: 0xFFFF_0000}.get(format, 2**32 - 1))
    narrow = (a >> u32(32 - 8 * format.size)).astype(f"u{format.size}")
    if format is Format.BOOL:
        return _bits((narrow != 0).astype(f32))
    values = narrow.view(format.dtype)
    return _bits((values << 4 >> 4 if format is Format.INT4 else values).astype(f32))


@quietly
def narrow(a: Array, format: Format) -> Array:
    x = a.view(f32)
    if format in (Format.FP32, Format.TF32):
        return a
    if format in _INTEGER_BITS:
        limit = 2.0 ** (_INTEGER_BITS[format] - 1)
        x = np.nan_to_num(np.rint(x.astype(np.float64))).clip(-limit, limit - 1)
    values = x.astype(format.dtype)
    bits = values.view(f"u{format.size}").astype(u32) << u32(32 - 8 * format.size)
    if not format.is_float:
        return bits
    return np.where(np.isnan(values), u32(_NARROW_NANS.get(format, NAN)), bits)


_OPERATIONS: dict[Code, Callable[..., Array]] = {
    Code.ADD: _on_floats(np.add),
    Code.SUBTRACT: _on_floats(np.subtract),
    Code.MULTIPLY: _on_floats(np.multiply),
    Code.SCALE: _scale,
    Code.ROUND: _on_floats(np.rint),
    Code.EXPONENT: _exponent,
    Code.LESS: _on_floats(np.less),
    Code.EQUAL: _on_floats(np.equal),
    Code.SELECT: lambda a, b, c: np.where(c != 0, a, b),
    Code.AND: np.bitwise_and,
    Code.OR: np.bitwise_or,
    Code.XOR: np.bitwise_xor,
    Code.INT_ADD: np.add,
    Code.INT_SUBTRACT: np.subtract,
    Code.INT_MULTIPLY: lambda a, b: (a & u32(2**24 - 1)) * (b & u32(2**24 - 1)),
    Code.SHIFT_LEFT: lambda a, b: a << (b & u32(31)),
    Code.SHIFT_RIGHT: lambda a, b: a >> (b & u32(31)),
}


@quietly
def operate(code: Code, format: Format, *operands: Array) -> Array:
    """Operands and result are uint32 arrays, of one axis or more."""
    if code in _OPERATIONS:
        return _OPERATIONS[code](*operands)
    return (widen if code in (Code.WIDEN, Code.LOAD) else narrow)(operands[0], format)
