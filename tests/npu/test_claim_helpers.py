"""The arithmetic that the claims themselves do: long division, and the way to a given state."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import variable
from npu_dv.npu.claims.division import long_division
from npu_dv.npu.claims.folds import spread
from npu_dv.npu.claims.mac_array import overflowing
from npu_dv.operators.block_operators import PooledTaps, RewrittenLookup
from npu_dv.operators.draw import OperatorDraw
from npu_models import AveragePool, MaxPool, Window
from npu_models.numerics.arrays import INT8, INT32
from npu_models.numerics.fixed_point import leaves_int32

int8s = st.integers(*INT8)
draws = st.integers(0, 2**32).map(OperatorDraw)
DIVIDEND, DIVISOR = variable("dividend", 0, 2**24 - 1), variable("divisor", 0, 2**16 - 1)


@given(st.integers(0, DIVIDEND.hi), st.integers(0, DIVISOR.hi))
def test_long_division_takes_a_multiple_of_the_divisor(dividend, divisor):
    values = Values({DIVIDEND: dividend, DIVISOR: divisor})
    quotient, rest = values.of(long_division(DIVIDEND, DIVISOR, 8))
    assert 0 <= rest == dividend - quotient * divisor


@given(st.integers(0, 2000), st.data())
def test_any_sum_is_reached_in_any_count(count, data):
    total = data.draw(st.integers(INT8[0] * count, INT8[1] * count))
    taps = spread(total, count)
    assert (len(taps), taps.sum()) == (count, total)


@given(st.none() | st.integers(*INT32), int8s, int8s)
def test_any_sum_is_reached_with_a_fault(total, input_zero_point, weight_zero_point):
    bias, terms = overflowing(total, (input_zero_point, weight_zero_point))
    operands = terms + np.array([input_zero_point, weight_zero_point])
    assert (operands == operands.clip(*INT8)).all()
    end = bias + terms.prod(axis=1).sum()
    assert leaves_int32(end) and (total is None or end.astype(np.int32) == total)


@given(draws, st.booleans(), st.integers(1, 9), st.integers(0, 3))
def test_pooled_taps_are_a_pool(draw, average, taps, padding):
    x, activation = draw.int8(1, padding + taps, 4), draw.activation()
    padded = np.broadcast_to(np.arange(padding + taps)[:, None] < padding, x.shape).astype(np.int8)
    window = Window(padding=(0, 0, padding, 0))
    pool = (AveragePool if average else MaxPool)((1, padding + taps), window, activation)
    assert (PooledTaps(average, activation)(x, padded) == pool(x[:, padding:])).all()


@given(draws, int8s, int8s)
def test_a_rewrite_changes_one_entry(draw, position, entry):
    table = draw.int8(256)
    result = RewrittenLookup(table, position, np.array([entry, 0]))(np.arange(-128, 128))
    table[position + 128] = entry
    assert (result == table).all()
