"""What IEEE 754 and docs/floating-point.md ask of a lane, stated apart from the lanes' model."""

from collections.abc import Iterator

import numpy as np

from npu_dv.kit.logic import floats
from npu_dv.kit.logic.deciding import NOT_PROVED, OUT_OF_TIME, PROVED, REFUTED, Verdict
from npu_dv.kit.logic.float_formats import FLOAT32, FLOAT64, FloatFormat, format_of
from npu_dv.kit.logic.solver import Solver
from npu_dv.kit.logic.terms import (
    TRUE,
    Term,
    field,
    ite,
    join,
    ne,
    not_,
    wrap,
)
from npu_dv.kit.prove.claim import Goal
from npu_dv.npu.claims.vpu_programs import A, B
from npu_models.vector.formats import Format
from npu_models.vector.instructions import Code

_INTEGER_BITS = {Format.INT32: 32, Format.INT8: 8, Format.INT4: 4}
_SPARSE = 0xFFE0_0003
_THEORYS = {Code.ADD: "add", Code.SUBTRACT: "subtract", Code.ROUND: "rint"}


def result(code: Code, format: Format, a: Term, b: Term) -> Term | None:
    """None for an operation on bits, of which the standard says nothing."""
    if code in _THEORYS:
        return _quiet(floats.operation(_THEORYS[code], FLOAT32, *(a, b)[: code.operands]))
    if code in (Code.LESS, Code.EQUAL):
        return floats.from_integer(floats.comparison(code.name.lower(), FLOAT32, a, b), FLOAT32)
    if code is Code.MULTIPLY:
        return _quiet(floats.product(a, b, FLOAT32))
    if code is Code.SCALE:
        return _quiet(_scale_b(a, wrap(b, 10, signed=True)))
    if code is Code.EXPONENT:
        return _log_b(a)
    if code in (Code.WIDEN, Code.LOAD):
        return _widened(a >> 32 - 8 * format.size, format)
    return _narrowed(a, format) << 32 - 8 * format.size if code >= Code.NARROW else None


def _quiet(x: Term, format: FloatFormat = FLOAT32) -> Term:
    return ite(format.is_nan(x), format.nan, x)


def _scale_b(x: Term, power: Term) -> Term:
    factor = join(power + FLOAT64.bias, 0, FLOAT64.fraction_bits)
    exact = floats.operation("multiply", FLOAT64, floats.converted(x, FLOAT32, FLOAT64), factor)
    return floats.converted(exact, FLOAT64, FLOAT32)


def _log_b(x: Term) -> Term:
    """No float32 is subnormal as a float64."""
    wide = floats.converted(x, FLOAT32, FLOAT64)
    exponent = field(wide, FLOAT64.fraction_bits, FLOAT64.exponent_bits) - FLOAT64.bias
    return ite(FLOAT64.is_finite(wide) & not_(FLOAT64.is_zero(wide)), wrap(exponent, 32), 0)


def _widened(x: Term, format: Format) -> Term:
    if format in (Format.FP32, Format.TF32):
        return x if format is Format.FP32 else x >> 13 << 13
    if format is Format.BOOL:
        return floats.from_integer(ne(x, 0), FLOAT32)
    if format in _INTEGER_BITS:
        return floats.from_integer(wrap(x, _INTEGER_BITS[format], signed=True), FLOAT32)
    own = format_of(format.dtype)
    nan = x << 16 if format is Format.BF16 else FLOAT32.nan
    return ite(own.is_nan(x), nan, floats.converted(x, own, FLOAT32))


def _narrowed(x: Term, format: Format) -> Term:
    if format in (Format.FP32, Format.TF32):
        return x
    if format is Format.BOOL:
        return not_(floats.comparison("equal", FLOAT32, x, FLOAT32.constant(0)))
    if format.is_float:
        own = format_of(format.dtype)
        return _quiet(floats.converted(x, FLOAT32, own), own)
    limit, nearest = 1 << _INTEGER_BITS[format] - 1, floats.operation("rint", FLOAT32, x)
    too_high = floats.comparison("less_equal", FLOAT32, FLOAT32.constant(limit), nearest)
    too_low = floats.comparison("less", FLOAT32, nearest, FLOAT32.constant(-limit))
    whole = ite(
        too_high, limit - 1, ite(too_low, -limit, floats.to_integer(nearest, FLOAT32, np.int32))
    )
    return wrap(ite(FLOAT32.is_nan(x), 0, whole), 8 * format.size)


def product_goals(deadline: float) -> Iterator[Goal]:
    """The product as the claims state it is the theory's, as far as a solver passes fp.mul.

    It does where an exponent's first bits show a number to be normal, as the two multipliers are
    then the same gates; and where few bits of the fractions are free.
    """
    starts = (
        ("01", "10"),
        ("01", "01"),
        ("10", "10"),
        ("001", "01"),
        ("001", "001"),
        ("110", "10"),
    )
    pairs = [(_starting(A, first), _starting(B, second)) for first, second in starts]
    for a, b in [*pairs, (A & _SPARSE, B & _SPARSE)]:
        ours, theorys = floats.product(a, b, FLOAT32), floats.operation("multiply", FLOAT32, a, b)
        solver = Solver(deadline)  # as `decide` would cut our multiplier, and not the theory's
        differ = solver.check(not_(FLOAT32.same(ours, theorys)))
        verdict = Verdict(REFUTED if differ else PROVED)
        if differ is None:
            verdict = Verdict(NOT_PROVED, how=(OUT_OF_TIME,))
        yield Goal("the exact product, rounded once, is fp.mul", TRUE, decided=verdict)


def _starting(x: Term, digits: str) -> Term:
    return FLOAT32.signed(FLOAT32.sign(x), join(int(digits, 2), x, 31 - len(digits)))
