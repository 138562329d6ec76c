"""A .tflite file as a Graph, or one message with everything that stands in the way."""

from npu_models.errors import ModelError, ParameterError
from npu_models.frontends import tflite_file
from npu_models.frontends.tflite_file import ModelFile
from npu_models.frontends.tflite_operators import CONVERTERS, Operands
from npu_models.graph import Graph, Input, Layer

HOW_TO_QUANTIZE = (
    "Quantize it fully to int8: on the TFLiteConverter set optimizations = "
    "[tf.lite.Optimize.DEFAULT], a representative_dataset, target_spec.supported_ops = "
    "[tf.lite.OpsSet.TFLITE_BUILTINS_INT8], and inference_input_type = inference_output_type = "
    "tf.int8"
)
WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


def read_tflite(content: bytes) -> Graph:
    model = tflite_file.parse(content)
    _require_int8(model)
    inputs = tuple(Input(tensor.index, tensor.shape) for tensor in model.inputs)
    for given in inputs:
        if min(given.shape, default=1) < 1:
            raise ModelError(f"an input has shape {given.shape}; convert it with a fixed size")

    shapes = {given.tensor: given.shape for given in inputs}
    layers = []
    refusals: dict[str, list[int]] = {}
    for index, node in enumerate(model.nodes):
        try:
            if node.name not in CONVERTERS:
                raise ParameterError("not supported")
            operands = Operands(node, shapes)
            operator = CONVERTERS[node.name](operands)
            sources = tuple(operands.activation(n).index for n in range(operator.arity))
            shapes[operands.output.index] = operator.checked_shape(*(shapes[n] for n in sources))
            layers.append(Layer(operator, sources, operands.output.index))
        except ParameterError as error:
            refusals.setdefault(f"{node.name}: {error}", []).append(index)
            shapes.update({tensor.index: tensor.shape for tensor in node.outputs})
    if refusals:
        lines = [f"  {reason} (layer {_listed(where)})" for reason, where in refusals.items()]
        raise ModelError(
            "\n".join(["the NPU cannot run these operators:", *lines])
            + f"\nRebuild the model from the int8 operators that it runs: {', '.join(CONVERTERS)}"
        )
    return Graph(inputs, tuple(layers), tuple(tensor.index for tensor in model.outputs))


def _listed(indices: list[int]) -> str:
    return ", ".join(map(str, indices[:6])) + (", ..." if len(indices) > 6 else "")


def _require_int8(model: ModelFile) -> None:
    types = {
        tuple(tensor.dtype for tensor in node.inputs[:2] if tensor)
        for node in model.nodes
        if node.name in WEIGHTED
    }
    if ("float32", "int8") in types:
        raise ModelError(
            "it has dynamic-range quantization, with int8 weights but float32 activations. "
            + HOW_TO_QUANTIZE
        )
    if activations := sorted({pair[0] for pair in types if pair} - {"int8"}):
        raise ModelError(f"its activations are {' and '.join(activations)}. {HOW_TO_QUANTIZE}")
    others = sorted({tensor.dtype for tensor in model.inputs + model.outputs} - {"int8"})
    if others:
        unsupported = sorted({node.name for node in model.nodes} - set(CONVERTERS))
        also = f", and the NPU cannot run {', '.join(unsupported)}" if unsupported else ""
        raise ModelError(
            f"it has {' and '.join(others)} inputs or outputs{also}. {HOW_TO_QUANTIZE}"
        )
