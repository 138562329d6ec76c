"""The passes and the final chain of a reduce program, as accuracy/reduce_program.py has them."""

from collections.abc import Callable

from npu_models.vector.division import reciprocal, rsqrt
from npu_models.vector.exponentials import exp
from npu_models.vector.formats import ROW_MULTIPLE, Format
from npu_models.vector.kernel import Kernel
from npu_models.vector.values import Operand, Value, select, value

VERBS: dict[str, Callable[[Value], Value]] = {
    "none": lambda v: v,
    "reciprocal": reciprocal,
    "inv_sqrt": rsqrt,
}


def _kept(x: Operand, format: str) -> Value:
    """A round trip through memory."""
    if format == "tf32":
        return value(x).widened(Format.TF32)
    return value(x).narrowed(Format.named(format))  # bf16's bits are already an fp32's


def _mapped(format: str, name: str, x: Value, centre: Operand = 0.0) -> Value:
    if name == "none":
        return x
    difference = _kept(x, format) - (0.0 if name == "square" else centre)
    return exp(difference) if name == "exp_diff" else difference * difference


def row_pass(
    format: str, map: str, pool: str, verb: str, scaler: float, epsilon: float | None
) -> Kernel:
    """Its operands are the rows and, in a second pass, the first one's result."""
    scale = _kept(float(scaler), format)

    def term(*operands: Value) -> Value:
        return _kept(_mapped(format, map, *operands), format)

    def finish(pooled: Value, *_: Value) -> Value:
        if epsilon is not None and pool == "sum":
            pooled = pooled + _kept(float(epsilon), format) * float(ROW_MULTIPLE) * scale
        return _kept(VERBS[verb](pooled), format)

    def keep_larger(best: Value, first: Value, each: Value) -> tuple[Value, Value]:
        return select(first | (each > best), each, best), value(0.0)

    if pool == "max":
        return Kernel(term, None, (0.0, 1.0), keep_larger, finish)
    return Kernel(lambda *x: term(*x) * scale, None, (0.0,), lambda v, t: (v + t,), finish)


def row_chain(format: str, map: str, centred: bool, *steps: str) -> Kernel:
    """Its operands are the rows, the map's centre if it has one, and one for each step."""

    def term(x: Value, *others: Value) -> Value:
        y = _mapped(format, map, x, *others[:centred])
        for step, other in zip(steps, others[centred:], strict=True):
            y, other = _kept(y, format), _kept(other, format)
            y = y - other if step == "subtract" else y + other if step == "bias" else y * other
        return y

    return Kernel(term)
