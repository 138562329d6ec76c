"""The model-level operations as graphs for the vector unit. Their tensors are in byte planes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from npu_models.accuracy.elementwise import FORMULAS
from npu_models.accuracy.reduce_program import STEPS, ReduceProgram, checked_rows
from npu_models.graph.layers import Graph, Input, Layer, single_layer
from npu_models.numerics.arrays import Array, Shape
from npu_models.numerics.floats import quietly, require_one_of, single
from npu_models.reference.vector import TERM, Vector
from npu_models.vector.formats import Format, from_planes, planes_shape, to_planes


@quietly
def stored(values: ArrayLike, format: str) -> Array:
    """As the host holds an input of that format."""
    return to_planes(np.atleast_1d(single(values)).astype(Format.named(format).dtype))


def loaded(planes: Array, format: str) -> Array:
    return single(from_planes(planes, Format.named(format).dtype))


def elementwise_graph(name: str, *shapes: Shape) -> Graph:
    """In bf16, on operands of one rank."""
    require_one_of("an operation", name, tuple(FORMULAS))
    operator = Vector.elementwise(name, ("bf16",) * len(shapes), "bf16", len(shapes[0]))
    return single_layer(operator, *(planes_shape(shape, 2) for shape in shapes))


def reduce_graph(program: ReduceProgram, format: str, rows: int, width: int) -> Graph:
    """Its inputs are the rows, and then the gain and the bias if it has those steps."""
    require_one_of("the vector unit's format", format, ("bf16", "tf32"))
    checked_rows(np.zeros(width))
    # Memory holds all of a tf32's bits, and the programs cut them where the model does.
    held, steps = "fp32" if format == "tf32" else format, [n for n in STEPS if n in program.steps]
    size, vectors = Format.named(held).size, [n for n in ("gain", "bias") if n in steps]
    inputs = (
        Input(0, (rows, size, width)),
        *(Input(1 + n, (size, width)) for n in range(len(vectors))),
    )
    layers: list[Layer] = []

    def add(label: str, function: str, reads: Sequence[int], *settings: object) -> int:
        is_pass = function == "row_pass"
        along = {0: (0, TERM if is_pass else 1)} | {each.tensor: (1,) for each in inputs[1:]}
        formats = tuple(held if n < len(inputs) else "fp32" for n in reads)
        axes, result = tuple(along.get(n, (0,)) for n in reads), "fp32" if is_pass else held
        operator = Vector(function, formats, result, axes, 2 - is_pass, (format, *settings))
        layers.append(Layer(operator, tuple(reads), len(inputs) + len(layers), label))
        return layers[-1].output

    results: list[int] = []
    source: tuple[str, list[int]] = ("none", [])
    for number, each in enumerate(program.passes, start=1):
        centre, epsilon = (
            results * (each.map != "none"),
            program.eps_const if each.epsilon else None,
        )
        settings = each.map, each.pool, each.verb, program.scaler, epsilon
        results.append(add(f"pass {number}", "row_pass", [0, *centre], *settings))
        if program.source == "mapped" and each.map != "none":
            source = each.map, centre
    operands = {"subtract": results[0], "factor": results[-1]}
    operands |= {name: 1 + n for n, name in enumerate(vectors)}
    reads = [0, *source[1], *(operands[step] for step in steps)]
    last = add("the final chain", "row_chain", reads, source[0], bool(source[1]), *steps)
    return Graph(inputs, tuple(layers), (last,))
