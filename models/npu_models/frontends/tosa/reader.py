"""A .tosa file as a Model. The host only lays the bytes of its inputs and outputs out in planes."""

from dataclasses import replace
from functools import partial

import numpy as np

from npu_models.frontends.limits import damaged
from npu_models.frontends.tosa.file import Node, Tensor, parse
from npu_models.frontends.tosa.operands import Operands
from npu_models.frontends.tosa.operators import CONVERTERS
from npu_models.graph.model import NO_LIMITS, DeviceLimits, Model, Port, Step, only_needed
from npu_models.numerics.arrays import Array, Shape
from npu_models.numerics.errors import ModelError, ParameterError
from npu_models.vector.formats import Format, from_planes, planes_shape, to_planes

CONSTANTS = ("CONST", "CONST_SHAPE")


def read_tosa(content: bytes, limits: DeviceLimits = NO_LIMITS) -> Model:
    file = parse(content)
    if not file.inputs or not file.outputs:
        raise ModelError("it has no input, or no output; give a graph with both")
    reader, count = _Reader(limits), file.tensor_count
    # A port's own tensor is the one that the host holds, and is numbered after those of the file.
    inputs = tuple(_port(tensor, count + n) for n, tensor in enumerate(file.inputs))
    outputs = tuple(_port(x, count + len(inputs) + n) for n, x in enumerate(file.outputs))
    for tensor in file.inputs:
        reader.claim(tensor)
    for node in file.nodes:
        reader.read(node)
    # Even an output that is just an input or a constant comes from the RTL.
    made = {n for step in reader.steps if step.name not in CONSTANTS for n in step.outputs}
    results = []
    for tensor in file.outputs:
        results.append(tensor if tensor.index in made else replace(tensor, index=reader.spare()))
        if tensor.index not in made:
            reader.read(Node("IDENTITY", (tensor,), (results[-1],), {}))

    before = [
        Step(0, "", (port.tensor,), (tensor.index,), convert=_into_planes, listed=False)
        for port, tensor in zip(inputs, file.inputs, strict=True)
    ]
    after = [
        Step(0, "", (x.index,), (port.tensor,), convert=partial(_as_port, port), listed=False)
        for port, x in zip(outputs, results, strict=True)
    ]
    steps = only_needed([*before, *reader.steps, *after], {port.tensor for port in outputs})
    shapes = reader.shapes | {port.tensor: port.shape for port in (*inputs, *outputs)}
    return Model(None, inputs, steps, outputs, shapes, reader.constants, count)


def _port(tensor: Tensor, number: int) -> Port:
    try:
        format = tensor.format
    except ParameterError as error:
        names = ", ".join(each.label for each in Format if each is not Format.TF32)
        raise ModelError(f"{error} for an input or output; use one of {names}") from error
    return Port(number, tensor.shape, format.file_dtype.name, format=format)


def _into_planes(runs: Array) -> Array:
    return to_planes(runs[:, None] if runs.ndim == 1 else runs)


def _as_port(port: Port, runs: Array) -> Array:
    return from_planes(runs, np.dtype(port.dtype)).reshape(len(runs), *port.shape)


class _Reader:
    def __init__(self, limits: DeviceLimits) -> None:
        self._limits = limits
        self.shapes: dict[int, Shape] = {}
        self.constants: dict[int, Array] = {}
        self.steps: list[Step] = []

    def spare(self) -> int:
        return -1 - len(self.shapes)

    def claim(self, tensor: Tensor) -> None:
        if tensor.index in self.shapes:
            raise damaged("a tensor is written twice")
        self.shapes[tensor.index] = planes_shape(tensor.shape, _size(tensor))

    def read(self, node: Node) -> None:
        if any(tensor.index not in self.shapes for tensor in node.inputs):
            raise damaged(f"a {node.name} reads a tensor that nothing before it has written")
        for tensor in node.outputs:
            self.claim(tensor)
        read, written = (tuple(n.index for n in each) for each in (node.inputs, node.outputs))
        shape = node.outputs[0].shape if node.outputs else ()
        step = Step(len(self.steps), node.name, read, written, shape=shape)
        try:
            self.steps.append(self._converted(node, step))
        except ParameterError as error:
            self.steps.append(replace(step, refusal=str(error)))

    def _converted(self, node: Node, step: Step) -> Step:
        if node.name not in (*CONVERTERS, *CONSTANTS):
            raise ParameterError("not supported")
        op = Operands(node, self.shapes, step.label, self._limits.most_terms)
        if node.name in CONSTANTS:
            if op.output.data is None:
                raise damaged("a constant has no values")
            if op.output.type.upper() in Format.__members__:
                self.constants[op.output.index] = to_planes(op.output.values())
            return step
        CONVERTERS[node.name](op)
        *earlier, last = op.layers
        if (found := self.shapes[last.output]) != self.shapes[op.output.index]:
            raise ParameterError(
                f"its result has shape {(*found[:-2], found[-1])}, not {op.output.shape} as stated"
            )
        for layer in op.layers:
            self._limits.require_runnable(
                layer.operator, tuple(self.shapes[n] for n in layer.inputs)
            )
        made = {layer.output for layer in earlier}
        read = dict.fromkeys(n for layer in op.layers for n in layer.inputs if n not in made)
        layers = (*earlier, replace(last, output=op.output.index))
        return replace(step, inputs=tuple(read), layers=layers)


def _size(tensor: Tensor) -> int:
    """An operator on a type that we lack is refused before this matters."""
    return tensor.format.size if tensor.type.upper() in Format.__members__ else 1
