"""The floating-point reference against outside answers, its own laws, and `npu-dv attribute`."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_models import ParameterError
from npu_models.accuracy import elementwise, rows
from npu_models.accuracy.attribution import attribute
from npu_models.accuracy.head_norm import fast_rsqrt, head_norm
from npu_models.accuracy.reduce_program import Pass, ReduceProgram
from npu_models.numerics import metrics
from npu_models.numerics.floats import format_named, to_bf16
from support import assert_refused, npu_dv

# The relative tolerance, and the share that must still have the same bits
CHECKS = {
    "bits": (0, 1),
    "exp_f32": (2**-19, 0),
    "exp_tf32": (2**-8, 0.98),
    "exp_bf16": (2**-6, 0.98),
}


def answer(op, params, inputs):
    if op in elementwise.FORMULAS:
        return getattr(elementwise, params["level"])(op, *(inputs[n] for n in sorted(inputs)))
    if op in rows.ROW_OPERATIONS:
        named = (op, params["format"]) if params["level"] == "model" else (op,)
        return getattr(rows, params["level"])(*named, **inputs, eps=params.get("eps", 0))
    if op == "fast_rsqrt":
        return fast_rsqrt(**inputs)
    if op in ("program", "head_norm"):
        settings = {name: params[name] for name in ("source", "steps", "scaler", "eps_const")}
        program = ReduceProgram([Pass(**each) for each in params["passes"]], **settings)
        if op == "head_norm":
            return head_norm(program, params["switches"], **inputs)
        return program.run(lambda _: format_named(params["format"]), **inputs)
    return getattr(metrics, op)(**inputs)


def meets(case, got, arrays):
    if case["check"] == "value":
        if case["op"] == "census":
            return asdict(got) == case["value"]
        return got == pytest.approx(
            float(case["value"]), rel=0, abs=1e-12 * (case["op"] == "pearson")
        )
    want, (tolerance, share) = arrays[case["output"]], CHECKS[case["check"]]
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return False
    same = (got.view(np.uint32) == want.view(np.uint32)) | (np.isnan(got) & np.isnan(want))
    with np.errstate(all="ignore"):
        near = np.abs(got.astype(float) - want) <= tolerance * np.abs(want.astype(float)) + 2**-126
    return (same | (near & np.isfinite(want))).all() and same.mean() >= share


def test_every_stored_case(data):
    cases, arrays = (
        json.loads((data / "float/cases.json").read_text()),
        np.load(data / "float/arrays.npz"),
    )
    wrong = []
    for case in cases:
        inputs = {role: arrays[name] for role, name in case["inputs"].items()}
        try:
            got = answer(case["op"], case["params"], inputs)
            right = case["check"] != "error" and meets(case, got, arrays)
        except ParameterError:
            right = case["check"] == "error"
        wrong += [case["name"]] * (not right)
    assert len(cases) == 399 and not wrong


@given(st.integers(0, 2**32), st.integers(1, 4))
def test_head_norm_without_switches_is_the_tf32_program(seed, blocks):
    x, gain = np.random.default_rng(seed).normal(size=(2, 32 * blocks))
    program = rows.program_for("rms_norm", len(x), 1e-5)
    expected = rows.model("rms_norm", "tf32", x, gain, eps=1e-5)
    np.testing.assert_array_equal(head_norm(program, [], x, gain), expected, strict=True)


def test_pearson_misses_a_scale_error_that_the_largest_difference_sees():
    x = np.arange(10.0)
    assert metrics.pearson(x, 2 * x) == 1 and metrics.max_abs_diff(x, 2 * x) == 9


def test_attribution_blames_the_input_only_if_it_needs_rounding():
    x, ones = np.random.default_rng(1).normal(100, 1, (8, 64)), np.ones(64)
    coarse = attribute("layer_norm", "bf16", x, ones, 0 * ones, 1e-5)
    assert {cause.rounding for cause in coarse.causes[:2]} == {"the input", "pass 1's result"}
    assert sum(cause.share for cause in coarse.causes) == pytest.approx(1)
    exact = attribute("layer_norm", "bf16", to_bf16(x), ones, 0 * ones, 1e-5)
    assert {cause.rounding: cause.alone for cause in exact.causes}["the input"] == 0
    assert exact.causes[0].without < exact.error / 10


def test_attribute_takes_floats_or_bf16_bits_and_refuses_the_rest(tmp_path):
    x = to_bf16(np.random.default_rng(1).uniform(-1, 1, (4, 96)))
    np.save(tmp_path / "floats.npy", x.astype(float))
    np.savez(tmp_path / "bits.npz", x=(x.view(np.uint32) >> 16).astype(np.uint16))
    told = [
        npu_dv("attribute", "rms_norm", "--input", name, "--json", "out.json", cwd=tmp_path).stdout
        for name in ("floats.npy", "bits.npz")
    ]
    assert told[0] == told[1] and "the scaler" in told[0]
    assert json.loads((tmp_path / "out.json").read_text())["pearson"] > 0.9999
    bad = {"multiple of 32": {"x": x[:, :40]}, "row 2 gives": {"x": x / [[1], [1], [np.nan], [1]]}}
    bad |= {"as wide as a row": {"x": x, "gain": x}, "needs rows": {"y": x}, "int64": {"x": [1]}}
    for phrase, arrays in bad.items():
        np.savez(tmp_path / "bad.npz", **arrays)
        done = npu_dv("attribute", "rms_norm", "--input", "bad.npz", cwd=tmp_path)
        assert_refused(done, "bad.npz: ", phrase)
