"""Kinds of term on the bit patterns of floats. numpy evaluates them, and SMT's theory lowers them.

The theory has one NaN, and machines differ in the one that they give. So to the solver a NaN that
an operation makes has any sign and payload, and what is proved holds for them all.
"""

from typing import Any

import numpy as np
from bitwuzla import Kind as Op
from bitwuzla import RoundingMode

from npu_dv.kit.logic.float_formats import FLOAT32, FloatFormat
from npu_dv.kit.logic.kinds import Kind
from npu_dv.kit.logic.solver import Solver
from npu_dv.kit.logic.terms import Term, constant, fresh, ite, le, maximum, minimum, select
from npu_models.numerics.arrays import Array
from npu_models.numerics.floats import quietly

NEAREST = RoundingMode.RNE
# By the names of numpy's functions
_OPERATIONS = {
    "add": (Op.FP_ADD, NEAREST),
    "subtract": (Op.FP_SUB, NEAREST),
    "multiply": (Op.FP_MUL, NEAREST),
    "divide": (Op.FP_DIV, NEAREST),
    "sqrt": (Op.FP_SQRT, NEAREST),
    "rint": (Op.FP_RTI, NEAREST),
    "floor": (Op.FP_RTI, RoundingMode.RTN),
    "ceil": (Op.FP_RTI, RoundingMode.RTP),
    "trunc": (Op.FP_RTI, RoundingMode.RTZ),
}
_COMPARISONS = {"less": Op.FP_LT, "less_equal": Op.FP_LEQ, "equal": Op.FP_EQUAL}


def _sort(format: FloatFormat) -> tuple[int, int]:
    return format.exponent_bits, format.fraction_bits + 1


def _number(solver: Solver, format: FloatFormat, x: Term) -> Any:
    return solver.make(Op.FP_TO_FP_FROM_BV, solver.vector(x, format.bits), indices=_sort(format))


def _pattern(solver: Solver, format: FloatFormat, number: Any) -> Any:
    """The theory has no function for this, so it is any bits that stand for the number."""
    bits = solver.terms.mk_const(solver.terms.mk_bv_sort(format.bits))
    read = solver.make(Op.FP_TO_FP_FROM_BV, bits, indices=_sort(format))
    solver.bitwuzla.assert_formula(solver.make(Op.EQUAL, read, number))
    return bits


def _rounded_to(solver: Solver, format: FloatFormat, conversion: Any, x: Any) -> Any:
    return solver.make(conversion, solver.terms.mk_rm_value(NEAREST), x, indices=_sort(format))


@quietly
def _by_numpy(term: Term, *operands: Array) -> Array:
    format, name = term.detail
    result = getattr(np, name)(*map(format.numbers, operands))
    return result if name in _COMPARISONS else format.patterns(result)


def _lower_operation(solver: Solver, term: Term, *operands: Term) -> Any:
    format, name = term.detail
    operation, mode = _OPERATIONS[name]
    numbers = (_number(solver, format, each) for each in operands)
    result = solver.make(operation, solver.terms.mk_rm_value(mode), *numbers)
    return _pattern(solver, format, result)


def _lower_comparison(solver: Solver, term: Term, *operands: Term) -> Any:
    format, name = term.detail
    holds = solver.make(_COMPARISONS[name], *(_number(solver, format, each) for each in operands))
    return solver.make(Op.ITE, holds, solver.vector(constant(1)), solver.vector(constant(0)))


def _convert(term: Term, x: Array) -> Array:
    target, source = term.detail
    return target.patterns(source.numbers(x))


def _lower_conversion(solver: Solver, term: Term, x: Term) -> Any:
    target, source = term.detail
    if source.in_theory and target.in_theory:
        number = _rounded_to(solver, target, Op.FP_TO_FP_FROM_FP, _number(solver, source, x))
        return _pattern(solver, target, number)
    result = narrowed_by_bits(x, target) if source is FLOAT32 else widened_by_bits(x, source)
    return solver.vector(ite(target.is_nan(result), _any_nan(target), result), term.bits)


def _any_nan(format: FloatFormat) -> Term:
    payload = fresh("payload", format.too_large + format.has_infinity, (1 << format.bits - 1) - 1)
    return format.signed(fresh("sign", 0, 1), payload)


def _numpys_nan(term: Term, *operands: Array) -> Array:
    format, result = term.detail[0], _by_numpy(term, *operands)
    return np.where(quietly(np.isnan)(format.numbers(result)), result, format.nan)


def _lower_nan(solver: Solver, term: Term, *_: Term) -> Any:
    return solver.vector(_any_nan(term.detail[0]), term.bits)


def narrowed_by_bits(x: Term, target: FloatFormat) -> Term:
    """A float32 in a format that the theory lacks. float_casts.py holds it to ml_dtypes."""
    significand, exponent = FLOAT32.parts(x)
    above_lowest = exponent + FLOAT32.fraction_bits + target.bias - 1
    # The leading one adds itself to the exponent field, and so does a carry out of the fraction.
    exact = (maximum(above_lowest, 0) << FLOAT32.fraction_bits) + significand
    lost = minimum(FLOAT32.fraction_bits - target.fraction_bits + maximum(-above_lowest, 0), 25)
    nearest = exact + (1 << lost - 1) - 1 + (exact >> lost & 1) >> lost
    magnitude = ite(le(target.too_large, nearest), target.too_large, nearest)
    return target.signed(FLOAT32.sign(x), ite(FLOAT32.is_nan(x), target.nan, magnitude))


def widened_by_bits(x: Term, source: FloatFormat) -> Term:
    """The float32 of a format that the theory lacks: of 8 bits, by a table of all that it gives."""
    if source.exponent_bits == FLOAT32.exponent_bits:
        return x << FLOAT32.bits - source.bits
    return select(x, FLOAT32.patterns(source.numbers(np.arange(1 << source.bits))).tolist())


def _from_integer(term: Term, x: Array) -> Array:
    return term.detail[0].patterns(x.astype(np.int64 if term.args[0].lo < 0 else np.uint64))


def _lower_from_integer(solver: Solver, term: Term, x: Term) -> Any:
    (format,), vector = term.detail, solver.vector(x, x.signed_bits + 1)
    return _pattern(solver, format, _rounded_to(solver, format, Op.FP_TO_FP_FROM_SBV, vector))


@quietly
def _to_integer(term: Term, x: Array) -> Array:
    format, integer_type = term.detail
    return format.numbers(x).astype(integer_type)


def _lower_to_integer(solver: Solver, term: Term, x: Term) -> Any:
    """Beyond the integer's range the theory, like C, leaves the result open."""
    mode, number = solver.terms.mk_rm_value(RoundingMode.RTZ), _number(solver, term.detail[0], x)
    conversion = Op.FP_TO_SBV if term.lo < 0 else Op.FP_TO_UBV
    return solver.make(conversion, mode, number, indices=(term.bits,))


@quietly
def _place(term: Term, significand: Array, exponent: Array) -> Array:
    exact = np.ldexp(significand.astype(np.float64), exponent.astype(np.int32))
    return term.detail[0].patterns(exact)


def _lower_placed(solver: Solver, term: Term, significand: Term, exponent: Term) -> Any:
    """As the fraction of a wider float, less that float's leading one, the number is exact."""
    (format,), make = term.detail, solver.make
    exponent_bits, fraction_bits = (
        (11, 52) if max(format.bits, significand.bits) <= 52 else (15, 112)
    )
    biased = solver.vector(exponent + (1 << exponent_bits - 1) - 1 + fraction_bits, exponent_bits)
    with_one, only_one = (
        make(Op.FP_FP, solver.vector(constant(0)), biased, solver.vector(each, fraction_bits))
        for each in (significand, constant(0))
    )
    exact = make(Op.FP_SUB, solver.terms.mk_rm_value(NEAREST), with_one, only_one)
    return _pattern(solver, format, _rounded_to(solver, format, Op.FP_TO_FP_FROM_FP, exact))


# The detail of each starts with a format. Of these three, numpy's name for the function follows.
OPERATION = Kind("float operation", _by_numpy, _lower_operation)
COMPARISON = Kind("float comparison", _by_numpy, _lower_comparison)
NAN_OF = Kind("float NaN", _numpys_nan, _lower_nan)  # the NaN that it gives, where it gives one
CONVERSION = Kind("float conversion", _convert, _lower_conversion)  # then the source's format
FROM_INTEGER = Kind("float of integer", _from_integer, _lower_from_integer)
TO_INTEGER = Kind("integer of float", _to_integer, _lower_to_integer)  # then the integer's type
PLACED = Kind("float placed", _place, _lower_placed)  # a significand times two to an exponent
