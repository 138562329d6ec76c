"""The reference model against outside answers."""

import json

import numpy as np
import pytest

from npu_models import ArithmeticFault, Softmax, quantize_multiplier
from npu_models.numerics import fixed_point
from npu_models.reference import softmax
from operator_cases import read_cases


def softmax_constants(scale, beta):
    operator = Softmax.from_scale(scale, beta)
    return operator.multiplier, operator.shift, operator.diff_min


STEPS = {
    "high": fixed_point.high,
    "rshift": fixed_point.rshift,
    "scale": fixed_point.scale,
    "real_to_multiplier": quantize_multiplier,
    "exp": softmax.exp,
    "reciprocal": softmax.reciprocal,
    "softmax_constants": softmax_constants,
}


def test_every_primitive_row(data):
    tables = [
        json.loads(line) for line in (data / "int8/primitives.jsonl").read_text().splitlines()
    ]
    assert {table["step"] for table in tables} == set(STEPS)
    for table in tables:
        for *arguments, answer in table["rows"]:
            try:
                result = np.asarray(STEPS[table["step"]](*arguments)).tolist()
            except ArithmeticFault:
                result = "fault"
            assert result == answer, (table["step"], arguments)


@pytest.mark.parametrize(("name", "count"), [("operators", 259), ("cmsis_nn", 82)])
def test_every_operator_case(data, name, count):
    cases = list(read_cases(data / f"int8/{name}.jsonl"))
    assert len(cases) == count
    for case, operator, inputs, output in cases:
        if "diff_min" in case:
            assert operator.diff_min == case["diff_min"]
        if output is None:
            with pytest.raises(ArithmeticFault):
                operator(*inputs)
        else:
            np.testing.assert_array_equal(operator(*inputs), output, case["name"], strict=True)
