"""The outside operator cases, and long softmax rows, on npu_top."""

import numpy as np
import pytest

from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.ports.traffic import Traffic
from npu_dv.npu.benches import job_of
from npu_dv.npu.top.bench import TopBench
from npu_dv.npu.top.ports import run_alone
from npu_models import Softmax
from operator_cases import read_cases
from support import play


def assert_pass(operations, folder, traffic, values):
    result = play(job_of(Case("top", "cases", 1, (Phase(tuple(operations), traffic),))), folder)
    assert result.passed, result.failure
    assert result.outcome.compared > values


@pytest.mark.parametrize("traffic", [Traffic(), Traffic.random(0.3, 1)], ids=str)
@pytest.mark.parametrize("name", ["operators", "cmsis_nn"])
def test_every_operator_case(data, name, traffic, tmp_path):
    operations, values = [], 0
    for _, operator, inputs, output in read_cases(data / f"int8/{name}.jsonl"):
        operations.append(run_alone(operator, *inputs))
        # What the RTL will be held to is the stored answer itself.
        first, *rest = TopBench().expect(operations[-1])
        if output is None:
            assert "ARITHMETIC_FAULT" in first.render(first.values) and not rest
        else:
            np.testing.assert_array_equal(rest[0].values, output)
            values += output.size
    assert_pass(operations, tmp_path, traffic, values)


@pytest.mark.long
def test_rows_of_512_to_4095_equal_logits(tmp_path):
    lengths = [*range(512, 4096, 37), 513, 1023, 1024, 1025, 2047, 2048, 2049, 4094, 4095]
    softmax = Softmax.from_scale(0.1)
    rows = [np.full((1, length), length % 256 - 128, np.int8) for length in lengths]
    assert all((softmax(row) == -128).all() for row in rows)
    assert_pass([run_alone(softmax, row) for row in rows], tmp_path, Traffic(), sum(lengths))
