"""Every TOSA operator and type: the reference against Arm's model, and the RTL against that."""

import numpy as np
import pytest
from test_tosa import on_the_model, plan_of
from test_typed_models import assert_rtl_equals_reference

from npu_dv.npu.top.inference import Inference
from npu_dv.operators.operation import Operation
from npu_models import ModelError, NpuConfig, from_planes, load_model, to_planes
from npu_models.compiler.bands import limits_of
from npu_models.frontends.tosa.reader import read_tosa
from npu_models.frontends.tosa.registry import operator_table
from npu_models.frontends.tosa.signatures import SIGNATURES
from support import ROOT
from tosa_kinds import KINDS, OneOperator, wrong
from tosa_writer import Writer, arms_answers

DEFAULT, SMALL_MEMORY = NpuConfig(), NpuConfig(activation_bytes=8192)
RELEASED = NpuConfig(integer_unit=False)
# Those that an NPU without the integer unit runs, by the type of their first input
WITHOUT_THE_UNIT = [
    *((name, "int32") for name in ("ADD", "SUB", "SELECT")),
    *((name, "int8") for name in ("CLAMP", "ARGMAX", "REDUCE_MAX", "MAX_POOL2D", "SELECT")),
    *((name, "bool") for name in ("LOGICAL_AND", "LOGICAL_XOR", "LOGICAL_NOT", "SELECT")),
    *(
        ("CAST", row)
        for row in ("int32 int8", "int8 int32", "int32 bool", "bool int8", "int8 fp16")
    ),
    ("MATMUL", "int8 int8 int32"),
    ("RESCALE", "int32 int32 int8"),
]


def operation(kind, seed, side=4, config=DEFAULT):
    plan, inputs = plan_of(*OneOperator(*kind, seed, side).parts[:2], config)
    return Operation(Inference(plan.graphs[0]), tuple(inputs))


def assert_agrees_with_arm(kind, seed, config=DEFAULT):
    drawn = OneOperator(*kind, seed)
    (ours,), (theirs,) = on_the_model(*drawn.parts, config), arms_answers(*drawn.parts)
    places = wrong(ours, theirs, drawn.slack)
    assert not places.any(), (kind, seed, ours[places], theirs[places])


@pytest.mark.parametrize("seeds", [1, pytest.param(30, marks=pytest.mark.campaign)])
@pytest.mark.parametrize("name", SIGNATURES)
def test_the_reference_agrees_with_arm(name, seeds):
    own = [kind for kind in KINDS if kind[0] == name]
    has_settings = "CONV" in name or name in ("RESCALE", "INTDIV", "ADD", "MUL", "REDUCE_SUM")
    for kind in own:
        for seed in range(seeds * (3 if has_settings and "fp" not in kind[1] else 1)):
            assert_agrees_with_arm(kind, seed)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.campaign) for n in (1, 2, 3))]
)
def test_the_rtl_equals_the_reference(seed, tmp_path):
    kinds = [each for each in KINDS if seed or "fp8" not in each[1]]
    assert_rtl_equals_reference(
        [operation(kind, seed, 4 if seed else 3) for kind in kinds], tmp_path
    )


def one_that_fits(kind):
    """A single result's terms may already be more than the small memory holds."""
    for seed in range(4, 8):
        try:
            return operation(kind, seed, 8, SMALL_MEMORY)
        except ModelError as error:
            assert "its smallest band" in str(error)
    pytest.fail(f"no {kind} fits")


@pytest.mark.campaign
def test_in_bands(tmp_path):
    kinds = [each for each in KINDS if not any(n in each[1] for n in ("fp8", "bf16", "fp16"))]
    assert_rtl_equals_reference(list(map(one_that_fits, kinds)), tmp_path, SMALL_MEMORY)


@pytest.mark.parametrize("kind", WITHOUT_THE_UNIT, ids=" ".join)
def test_the_vector_unit_stands_in_for_the_integer_unit(kind):
    for seed in range(4):
        names = {step.name for step in read_tosa(OneOperator(*kind, seed).parts[0]).steps}
        if names <= {kind[0], "CONST"}:  # and not a quantized layer of several operators
            assert_agrees_with_arm(kind, seed, RELEASED)


def test_the_integer_profile_needs_no_vector_unit():
    limits = limits_of(NpuConfig(vector_unit=False))
    for kind in (each for each in KINDS if "fp" not in each[1] and "bf" not in each[1]):
        assert not read_tosa(OneOperator(*kind, 0, 3).parts[0], limits).refused, kind


@pytest.mark.parametrize("shape", [(), (3, 11), (90, 700)])
def test_load_model_gives_ends_in_byte_planes(shape, tmp_path):
    writer, x = Writer(), np.random.default_rng(1).integers(-(2**30), 2**30, shape, np.int32)
    given = writer.input("int32", x)
    (tmp_path / "m.tosa").write_bytes(writer.content(writer.op("ADD", [given, given], *given[1:])))
    graph, planes = load_model(tmp_path / "m.tosa"), to_planes(x)
    np.testing.assert_array_equal(
        from_planes(graph(planes)[0], np.int32), np.atleast_1d(2 * x), strict=True
    )
    assert "INTEGER" not in [layer.operator.name for layer in graph.layers]
    assert_rtl_equals_reference([Operation(Inference(graph), (planes[None],))], tmp_path)


def test_the_manual_has_the_table_of_operators():
    assert operator_table() in (ROOT / "docs/tosa.md").read_text()
