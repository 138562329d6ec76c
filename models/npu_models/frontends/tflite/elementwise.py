"""Operators of two operands, and the functions of one that become a table."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npu_models.frontends.tflite.operands import (
    ACTIVATION_BOUNDS,
    ACTIVATION_NAMES,
    Converter,
    Operands,
)
from npu_models.numerics.arrays import Array
from npu_models.numerics.errors import ParameterError
from npu_models.numerics.fixed_point import quantize_multiplier
from npu_models.reference import (
    Add,
    Lookup,
    Maximum,
    Minimum,
    Mul,
    Operator,
    PRelu,
    SquaredDifference,
    Sub,
    tables,
)
from npu_models.reference.elementwise import Rescaled
from npu_models.reference.tables import (
    EVERY_INPUT,
    REAL_FUNCTIONS,
    Quantization,
    dequantize,
    quantize,
)

INT8_KERNELS: dict[str, Callable[[Quantization, Quantization], Array]] = {
    "ABS": tables.absolute,
    "ELU": tables.elu,
    "HARD_SWISH": tables.hard_swish,
    "LOGISTIC": tables.logistic,
    "RELU": tables.relu,
    "RELU6": tables.relu6,
    "RSQRT": tables.rsqrt,
    "TANH": tables.tanh,
}
FUNCTIONS = [name for name in REAL_FUNCTIONS if name.isupper()]
# In a float32 chain, with a constant for the second operand
WITH_A_SCALAR = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}
LONGEST_CHAIN = 16
IN_CHAINS = ("DEQUANTIZE", "LEAKY_RELU", *FUNCTIONS, *WITH_A_SCALAR)


def _finish(operands: Operands, operator: Operator) -> None:
    operands.finish(operator, operands.activation(0), operands.activation(1))


def _rescaled(kind: type[Rescaled], options: type, operands: Operands) -> None:
    a, b = operands.quantization(0), operands.quantization(1)
    common = 2 * max(a.scale, b.scale)
    first, second = quantize_multiplier(a.scale / common), quantize_multiplier(b.scale / common)
    power = 2 if kind is SquaredDifference else 1
    real = common**power / (2 ** (kind.headroom * power) * operands.result.scale)
    requant = operands.requant(real, options=operands.options(options))
    multipliers, shifts = zip(first, second, strict=True)
    _finish(operands, kind((a.zero_point, b.zero_point), multipliers, shifts, requant))


def _mul(operands: Operands) -> None:
    a, b = operands.quantization(0), operands.quantization(1)
    options = operands.options(schema.MulOptionsT)
    requant = operands.requant(a.scale * b.scale / operands.result.scale, options=options)
    _finish(operands, Mul((a.zero_point, b.zero_point), requant))


def _prelu(operands: Operands) -> None:
    a, slope, scale = operands.quantization(0), operands.quantization(1), operands.result.scale
    requant, unsloped = operands.requant(a.scale * slope.scale / scale), a.scale / scale
    _finish(
        operands, PRelu((a.zero_point, slope.zero_point), requant, quantize_multiplier(unsloped))
    )


def _function_name(operands: Operands) -> str:
    name = operands.node.name
    approximate = name == "GELU" and operands.options(schema.GeluOptionsT).approximate
    return name + ", approximate" * bool(approximate)


def _alpha(operands: Operands) -> float:
    alpha = float(operands.options(schema.LeakyReluOptionsT).alpha)
    if not math.isfinite(alpha):
        raise ParameterError(f"its alpha is {alpha}")
    return alpha


def _function(operands: Operands) -> None:
    name, source, target = _function_name(operands), operands.quantization(), operands.result
    with np.errstate(all="ignore"):
        if name == "LEAKY_RELU":
            table = tables.leaky_relu(source, target, _alpha(operands))
        else:
            table = INT8_KERNELS.get(name, partial(tables.by_mathematics, name))(source, target)
    operands.finish(Lookup(table), operands.activation())


def _quantize(operands: Operands) -> None:
    if operands.required(0).dtype == "int8":
        table = tables.requantize(operands.quantization(), operands.result)
        operands.finish(Lookup(table), operands.activation())
        return
    source, reals = _chain(operands, LONGEST_CHAIN)
    operands.finish(Lookup(quantize(operands.result, reals)), source)


def _chain(reader: Operands, depth: int) -> tuple[int, Array]:
    """A float32 input as a function of an int8 tensor: that tensor, and the 256 results.

    The converter leaves a function that it cannot quantize between DEQUANTIZE and QUANTIZE.
    """
    transport = reader.producer(*IN_CHAINS)
    if transport is None or not depth or transport.output.dtype != "float32":
        dtype = reader.required(0).dtype
        raise ParameterError(f"it converts {dtype} values that are not an input of the model")
    name = transport.node.name
    if name == "DEQUANTIZE":
        return transport.activation(), dequantize(transport.quantization(), EVERY_INPUT)
    source, x = _chain(transport, depth - 1)
    with np.errstate(all="ignore"):
        if name in WITH_A_SCALAR:
            scalar = transport.constant(1, "float32", "second operand")
            fused = ACTIVATION_NAMES.get(
                getattr(transport.node.options, "fusedActivationFunction", 0)
            )
            if (
                scalar.size != 1
                or scalar.ndim > len(transport.shape())
                or fused not in ACTIVATION_BOUNDS
            ):
                raise ParameterError("it converts float32 values that are not a function of int8")
            reals = WITH_A_SCALAR[name](x, scalar.ravel()).clip(*ACTIVATION_BOUNDS[fused])
        elif name == "LEAKY_RELU":
            reals = np.where(x < 0, x * np.float32(_alpha(transport)), x)
        else:
            reals = REAL_FUNCTIONS[_function_name(transport)](x.astype(np.float64))
        return source, reals.astype(np.float32)


CONVERTERS: dict[str, Converter] = {
    "ADD": partial(_rescaled, Add, schema.AddOptionsT),
    "SUB": partial(_rescaled, Sub, schema.SubOptionsT),
    "SQUARED_DIFFERENCE": partial(_rescaled, SquaredDifference, schema.SquaredDifferenceOptionsT),
    "MUL": _mul,
    "PRELU": _prelu,
    "MAXIMUM": lambda operands: _finish(operands, Maximum()),
    "MINIMUM": lambda operands: _finish(operands, Minimum()),
    **dict.fromkeys([*FUNCTIONS, "LEAKY_RELU"], _function),
    "QUANTIZE": _quantize,
}
