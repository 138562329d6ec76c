"""A .tflite file as a Model. Each operator gets one check, which decides and gives the reason."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from npu_models.frontends.limits import damaged
from npu_models.frontends.tflite import elementwise, folding, movement, reductions, windows
from npu_models.frontends.tflite.conversions import conversion
from npu_models.frontends.tflite.file import ModelFile, Node, parse, require_within_limits
from npu_models.frontends.tflite.operands import Known, Operands, quantization
from npu_models.graph.model import (
    NO_LIMITS,
    UNIT_RANGE,
    DeviceLimits,
    HostShapes,
    Model,
    Port,
    Step,
    only_needed,
)
from npu_models.numerics import arrays
from npu_models.numerics.errors import ParameterError

CONVERTERS = {
    **windows.CONVERTERS,
    **elementwise.CONVERTERS,
    **reductions.CONVERTERS,
    **movement.CONVERTERS,
}
HOW_TO_QUANTIZE = (
    "Quantize it fully to int8: on the TFLiteConverter set optimizations = "
    "[tf.lite.Optimize.DEFAULT], a representative_dataset, and target_spec.supported_ops = "
    "[tf.lite.OpsSet.TFLITE_BUILTINS_INT8]"
)
WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


def read_tflite(
    content: bytes, limits: DeviceLimits = NO_LIMITS, host_shapes: HostShapes | None = None
) -> Model:
    file = parse(content)
    if not file.inputs or not file.outputs:
        raise damaged("it has no input, or no output")
    known = Known(file)
    steps: list[Step] = []
    guessed: set[int] = set()
    for number, node in enumerate(file.nodes):
        steps += _steps(number, node, known, limits)
        if steps[-1].refusal and not _shape_is_certain(node, known):
            so_far = Model(content, (), tuple(steps), (), known.shapes, known.constants, 0)
            found = host_shapes(so_far, steps[-1]) if host_shapes else {}
            for n in node.outputs:
                require_within_limits(n.index, found.get(n.index, n.shape))
                known.shapes.setdefault(n.index, found.get(n.index, n.shape))
                guessed.add(n.index)
    for tensor in file.outputs:
        known.require(tensor, "the model gives")
    converted = {
        step.inputs[0]: quantization(file.nodes[step.number].outputs[0])
        for step in steps
        if step.convert and step.name == "QUANTIZE"
    }
    inputs = tuple(
        Port(n.index, n.shape, n.dtype, converted.get(n.index, UNIT_RANGE)) for n in file.inputs
    )
    outputs = tuple(Port(n.index, known.shapes[n.index], n.dtype) for n in file.outputs)
    # An operator still runs if only its result's shape is used, as nothing else confirms that.
    needed = only_needed(steps, {port.tensor for port in outputs} | guessed & _measured(file))
    read = [tensor for node in file.nodes for tensor in node.inputs if tensor]
    return Model(
        content,
        inputs,
        needed,
        outputs,
        known.shapes,
        known.constants,
        file.tensor_count,
        _advice(file),
        frozenset(n.index for n in read if known.shapes[n.index] != n.shape),
        any(tensor.is_variable for tensor in read),
    )


def _shape_is_certain(node: Node, known: Known) -> bool:
    """Of a refused operator. One that may yet become part of a table gets its shape here."""
    if node.name in elementwise.IN_CHAINS and len(node.outputs) == 1:
        with suppress(ParameterError):
            shapes = [known.shapes[tensor.index] for tensor in node.inputs if tensor]
            shape = reduce(arrays.broadcast, shapes or [()])
            require_within_limits(node.outputs[0].index, shape)
            known.shapes.setdefault(node.outputs[0].index, shape)
    return all(tensor.index in known.shapes for tensor in node.outputs)


def _measured(file: ModelFile) -> set[int]:
    """The tensors on which the result of some SHAPE or RANK depends."""
    found: set[int] = set()
    for node in reversed(file.nodes):
        if node.name in ("SHAPE", "RANK") or any(n.index in found for n in node.outputs):
            found.update(tensor.index for tensor in node.inputs if tensor)
    return found


def _steps(number: int, node: Node, known: Known, limits: DeviceLimits) -> Iterator[Step]:
    read = [known.require(tensor, f"a {node.name} reads") for tensor in node.inputs if tensor]
    for tensor in node.outputs:
        known.claim(tensor, node)
    as_stored = Step(
        number,
        node.name,
        tuple(dict.fromkeys(n.index for n in read if not n.is_variable)),
        tuple(tensor.index for tensor in node.outputs),
    )
    operands = Operands(node, known, as_stored.label)
    try:
        if convert := conversion(operands):
            yield replace(as_stored, inputs=(operands.required(0).index,), convert=convert)
            return
        if not folding.fold(operands):
            if node.name not in CONVERTERS:
                raise ParameterError("not supported")
            CONVERTERS[node.name](operands)
        if any(tensor.index not in known.shapes for tensor in node.outputs):
            raise damaged(f"a {node.name} has {len(node.outputs)} outputs")
        for layer in operands.layers:
            limits.require_runnable(layer.operator, tuple(known.shapes[n] for n in layer.inputs))
    except ParameterError as error:
        yield replace(as_stored, refusal=str(error))
        return
    made = [layer.output for layer in operands.layers]
    inputs = dict.fromkeys(n for layer in operands.layers for n in layer.inputs if n not in made)
    step = replace(as_stored, inputs=tuple(inputs), layers=tuple(operands.layers))
    if operands.widen:
        yield replace(step, outputs=(made[-1],))
        yield replace(as_stored, inputs=(made[-1],), convert=operands.widen, listed=False)
    else:
        yield step


def _advice(file: ModelFile) -> str:
    types = {
        tuple(tensor.dtype for tensor in node.inputs[:2] if tensor)
        for node in file.nodes
        if node.name in WEIGHTED
    }
    if ("float32", "int8") in types:
        return (
            "It has dynamic-range quantization, with int8 weights but float32 activations. "
            + HOW_TO_QUANTIZE
        )
    others = sorted({pair[0] for pair in types if pair} - {"int8"})
    return f"Its activations are {' and '.join(others)}. {HOW_TO_QUANTIZE}" * bool(others)
