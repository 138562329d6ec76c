"""The scoreboard's rules for floats."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_dv import (
    CheckError,
    Exact,
    Field,
    Lanes,
    Layout,
    Pearson,
    Scoreboard,
    Stream,
    Tolerance,
    Ulps,
)
from npu_models import ParameterError

RULES = (Exact(), Ulps(4), Tolerance(1e-3, 1e-2), Pearson(0.99, 0.5))
TINY, INF, NAN = 2.0**-24, np.inf, np.nan


@pytest.mark.parametrize(
    ("rule", "expected", "met_by", "missed_by"),
    [
        (Exact(), 0.0, [0.0], [-0.0, TINY]),
        (Exact(), NAN, [NAN, -NAN], [INF, 0]),
        (Ulps(2), 1.0, [1 + 2**-9, 1 - 2**-10], [1 + 3 * 2**-10, -1, NAN]),
        (Ulps(2), TINY, [0.0, 3 * TINY], [-0.0, -TINY]),
        (Ulps(2), 0.0, [0.0], [TINY]),
        (Ulps(2), 65504, [INF], [NAN]),
        (Tolerance(0.5, 0.1), 10, [9, 11], [11.25, NAN]),
        (Tolerance(0.5, 0.1), 0.25, [-0.25, 0.75], [0.8]),
        (Tolerance(0.5, 0.1), 0.0, [0.0], [-0.0, TINY]),
        (Tolerance(0.5, 0.1), INF, [INF], [65504, -INF]),
    ],
)
def test_the_edges_of_each_rule(rule, expected, met_by, missed_by):
    actual = np.array([*met_by, *missed_by], np.float16)
    wrong = rule.wrong(np.full_like(actual, expected), actual)
    assert wrong.tolist() == [False] * len(met_by) + [True] * len(missed_by)


def test_pearson_never_decides_alone():
    x, rule = np.linspace(-1, 1, 50, dtype=np.float32), Pearson(0.9999, 0.1)
    assert not rule.wrong(x, x * np.float32(1.05)).any()
    assert rule.wrong(x, x * 2).any()
    assert rule.wrong(x, x + np.resize(np.float32([0.05, -0.05]), 50)).any()
    assert np.flatnonzero(rule.wrong(x, np.where(x == 1, np.float32(INF), x))).tolist() == [49]
    with pytest.raises(ParameterError, match="largest_difference must be a finite number"):
        Pearson(0.99, INF)


@given(st.sampled_from(RULES), st.lists(st.integers(0, 2**16 - 1), min_size=1))
def test_a_tensor_matches_itself(rule, bits):
    x = np.array(bits, np.uint16).view(ml_dtypes.bfloat16)
    assert not rule.wrong(x, x.copy()).any()


@pytest.mark.parametrize("rule", RULES[1:])
def test_the_scoreboard_applies_a_rule_to_the_bits_in_its_lanes(rule):
    stream = Stream("m_axis", Layout(Lanes(4, Field("result", 16, signed=True))))
    expected = np.array([[1, -2, 3, NAN], [5, 6, 7, 8]], ml_dtypes.bfloat16)

    def check(steps):
        board = Scoreboard(stream)
        board.expect(expected, rule=rule)
        board.observe(stream.pack({"result": expected.view(np.int16) + np.array(steps)}))
        board.check()

    check([1, 1, 0, 1])
    with pytest.raises(CheckError, match=r"(?s)first at \[0, 1\].*expected -2, got -4.*under"):
        check([0, 128, 0, 0])
    with pytest.raises(ParameterError, match="float32, but a lane has 16 bits"):
        Scoreboard(stream).expect(np.float32([1]), rule=rule)
