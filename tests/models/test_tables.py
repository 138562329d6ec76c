"""All 256 entries of each table, against tflite-micro or, where it has none, mathematics."""

import math

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from npu_dv.inference.runtimes.child import LITERT_REFERENCE, TFLM
from npu_dv.inference.runtimes.parent import run_on
from npu_models.frontends import whole_graph
from npu_models.frontends.tflite.reader import read_tflite
from npu_models.frontends.tflite.writer import TfliteWriter
from random_models import FIXED_OUTPUTS

EVERY = np.arange(-128, 128).astype(np.int8)
# Round scales meet ties, at which float32 and float64 constants part ways.
ROUND_SCALES = (0.01, 0.02, 0.03, 0.05, 0.0625, 0.1, 0.12, 0.2, 0.3, 0.5, 0.7)
MATHEMATICS = {
    "EXP": lambda x: math.exp(min(x, 700)),
    "LOG": lambda x: math.log(x) if x > 0 else -math.inf,
    "SQRT": lambda x: math.sqrt(max(x, 0)),
    "GELU": lambda x: x * math.erfc(-x / math.sqrt(2)) / 2,
    "SIN": math.sin,
    "COS": math.cos,
    "NEG": lambda x: -x,
    "RELU_N1_TO_1": lambda x: max(-1, min(x, 1)),
    "SQUARE": lambda x: x * x,
}


def quantizations(name, count=120):
    rng = np.random.default_rng(1)
    for n in range(count):
        scales = (
            rng.choice(ROUND_SCALES, 2)
            if n % 2
            else 2 ** rng.uniform(-9, 0) * 4 ** rng.uniform(-1, 1, 2)
        )
        source, target = zip(
            np.float32(scales).tolist(), rng.integers(-128, 128, 2).tolist(), strict=True
        )
        yield source, FIXED_OUTPUTS.get(name, source if n % 9 == 0 else target)


def tables(name, pairs, runtime=None):
    """Ours and the runtime's, from one model with an operator for each pair of quantizations."""
    writer, inputs, outputs = TfliteWriter(), {}, []
    for n, (source, target) in enumerate(pairs):
        x, y = writer.tensor((256,), *source), writer.tensor((256,), *target)
        alpha = schema.LeakyReluOptionsT(alpha=(0.1, 0.2, 0.3, 0.01, -0.5, 1.5, 0.25)[n % 7])
        outputs.append(writer.operator(name, [x], y, alpha if name == "LEAKY_RELU" else None))
        inputs[x] = (np.maximum(EVERY, source[1]) if name == "RSQRT" else EVERY)[None]
    model = read_tflite(writer.content(list(inputs), outputs))
    ours = np.array(whole_graph(model)(*(x[0] for x in inputs.values())))
    if runtime is None:
        return ours
    theirs = run_on(runtime, model, range(len(outputs)), inputs, outputs)
    return ours, np.concatenate(list(theirs.values()))


@pytest.mark.parametrize(
    "name",
    ["LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU", "RELU", "ELU", "ABS", "RSQRT", "QUANTIZE"],
)
def test_a_table_equals_tflite_micro(name):
    np.testing.assert_array_equal(*tables(name, quantizations(name), TFLM), strict=True)


def test_relu6_equals_tflite_micro_or_between_unequal_quantizations_litert():
    pairs = list(quantizations("RELU6"))
    np.testing.assert_array_equal(*tables("RELU6", [(n, n) for n, _ in pairs], TFLM))
    np.testing.assert_array_equal(*tables("RELU6", pairs, LITERT_REFERENCE))


@pytest.mark.parametrize("name", MATHEMATICS)
def test_a_table_equals_mathematics(name):
    pairs = list(quantizations(name, 40))
    for table, ((scale, zero), (step, offset)) in zip(tables(name, pairs), pairs, strict=True):
        steps = np.array([MATHEMATICS[name]((x - zero) * scale) / step for x in range(-128, 128)])
        assert np.abs(table - (steps + offset).clip(-128, 127)).max() <= 0.5 + 1e-9


def test_rsqrt_of_a_negative_number_is_the_highest_result():
    writer = TfliteWriter()
    x, y = writer.tensor((3,), 0.1, 5), writer.tensor((3,), 0.1, -128)
    content = writer.content([x], [writer.operator("RSQRT", [x], y)])
    assert whole_graph(read_tflite(content))([-128, 5, 15])[0].tolist() == [127, 127, -118]


def test_a_float32_chain_with_a_fused_activation_is_one_table():
    writer = TfliteWriter()
    x, y = writer.tensor((256,), 0.03, -7), writer.tensor((256,), 0.02, -100)
    a, b, c = (writer.tensor((256,), dtype="float32") for _ in "abc")
    writer.operator("DEQUANTIZE", [x], a)
    writer.operator("SIN", [a], b)
    relu = schema.MulOptionsT(schema.ActivationFunctionType.RELU)
    writer.operator("MUL", [b, writer.constant(np.array(3, np.float32))], c, relu)
    model = read_tflite(writer.content([x], [writer.operator("QUANTIZE", [c], y)]))
    assert [len(step.layers) for step in model.steps] == [0, 0, 0, 1] and not model.refused
    theirs = run_on(TFLM, model, range(4), {x: EVERY[None]}, [y])[y]
    np.testing.assert_array_equal(whole_graph(model)(EVERY), theirs)
