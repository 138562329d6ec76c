"""Operations that are smaller or plainer than a given one, the boldest first."""

from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from npu_dv.kit.bench.case import Operation, with_members
from npu_dv.npu.top.inference import Inference
from npu_dv.operators import slicing
from npu_models import Graph, Input
from npu_models.graph.layers import single_layer
from npu_models.numerics.arrays import INT8, Array

# Built only when tried, and may then raise ParameterError or ModelError
Candidate = Callable[[], Operation]
Candidates = Iterator[Candidate]

PLAINEST: dict[str, Any] = {
    "activation": INT8,
    "zero_point": 0,
    "input_zero_point": 0,
    "weight_zero_point": 0,
    "zero_points": (0, 0),
    "stride": (1, 1),
    "dilation": (1, 1),
    "bias": 0,
    "weights": 1,
    "source_lanes": 0,
    "multiplier": 2**30,
}
MOST_PIECES = 32


def shorter_ranges(length: int) -> Iterator[range]:
    """Ever smaller bites off either end: powers of two, so that lanes often keep their place."""
    for power in reversed(range(max(length - 1, 0).bit_length())):
        yield range(length - 2**power)
        yield range(2**power, length)


def smaller(operation: Operation, wrong_layer: int | None) -> Candidates:
    if not isinstance(operation.operator, Inference):
        for axis, length in slicing.axes(operation).items():
            for kept in shorter_ranges(length):
                yield partial(slicing.take, operation, axis, np.array(kept))
        return
    inference, inputs = operation.operator, operation.inputs
    for kept in shorter_ranges(len(inputs[0])):
        yield partial(Operation, inference, tuple(x[kept.start : kept.stop] for x in inputs))
    if inference.displacement and not inference.damage:
        yield partial(Operation, replace(inference, displacement=0), inputs)
    if inference.damage:  # it names a packet by number, so the graph must stay as it is
        yield partial(Operation, replace(inference, damage=None), inputs)
    elif len(inputs[0]) == 1:
        yield from _fewer_layers(operation, wrong_layer)
        yield from _within_the_layer(operation, partial(smaller, wrong_layer=None))


def plainer(operation: Operation) -> Candidates:
    if isinstance(operation.operator, Inference):
        yield from _within_the_layer(operation, plainer)
        return
    for name, value in _members(operation.operator):
        if name in PLAINEST and np.any(np.asarray(value) != PLAINEST[name]):
            plain = (
                np.full_like(value, PLAINEST[name])
                if isinstance(value, np.ndarray)
                else PLAINEST[name]
            )
            yield partial(_with, operation, name, plain)
    for position, x in enumerate(operation.inputs):
        pieces = 1
        while pieces <= min(2 * x.size - 1, MOST_PIECES):
            for piece in np.array_split(np.arange(x.size), pieces):
                if x.ravel()[piece].any():
                    yield partial(_zeroed, operation, position, piece)
            pieces *= 2


def _members(operator: Any) -> Iterator[tuple[str, Any]]:
    for each in fields(operator):
        value = getattr(operator, each.name)
        yield from _members(value) if is_dataclass(value) else [(each.name, value)]


def _with(operation: Operation, name: str, value: Any) -> Operation:
    return replace(operation, operator=with_members(operation.operator, {name: value}))


def _zeroed(operation: Operation, position: int, piece: Array) -> Operation:
    inputs = list(operation.inputs)
    inputs[position] = inputs[position].copy()
    inputs[position].flat[piece] = 0
    return replace(operation, inputs=tuple(inputs))


def _like(operation: Operation, graph: Graph) -> Inference:
    return Inference(graph, displacement=operation.operator.displacement)


def _fewer_layers(operation: Operation, wrong_layer: int | None) -> Candidates:
    """A run of layers is given the reference's values for what the layers before it produced."""
    graph = operation.operator.graph
    count = len(graph.layers)
    values = graph.given(operation.inputs)
    for layer, trace in zip(graph.layers, graph.traces(operation.inputs), strict=True):
        values[layer.output] = trace["result"]

    def just(kept: range) -> Operation:
        layers = graph.layers[kept.start : kept.stop]
        made = {layer.output for layer in layers}
        read = dict.fromkeys(n for layer in layers for n in layer.inputs if n not in made)
        inputs = tuple(Input(tensor, graph.shapes[tensor]) for tensor in read)
        part = Graph(inputs, layers, (layers[-1].output,))
        return Operation(_like(operation, part), tuple(values[tensor] for tensor in read))

    if count > 1 and wrong_layer is not None and wrong_layer < count:
        yield partial(just, range(wrong_layer, wrong_layer + 1))
    for kept in shorter_ranges(count):
        yield partial(just, kept)


def _within_the_layer(
    operation: Operation, variants: Callable[[Operation], Candidates]
) -> Candidates:
    inference = operation.operator
    if len(inference.graph.layers) != 1 or len(operation.inputs[0]) != 1 or inference.damage:
        return
    (layer,) = inference.graph.layers
    values = inference.graph.given(operation.inputs)

    def as_model(candidate: Candidate) -> Operation:
        alone = candidate()
        graph = single_layer(alone.operator, *(x.shape for x in alone.inputs))
        return Operation(_like(operation, graph), tuple(x[None] for x in alone.inputs))

    for candidate in variants(
        Operation(layer.operator, tuple(values[n][0, ...] for n in layer.inputs))
    ):
        yield partial(as_model, candidate)
