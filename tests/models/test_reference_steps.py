"""Each operator against its own step, taken a term at a time as the proofs take it."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import npu_models as nm
from npu_dv.operators.draw import OperatorDraw
from npu_models.numerics.arrays import INT32
from npu_models.reference.convolution import accumulate, add_terms

draws = st.integers(0, 2**32).map(OperatorDraw)


# 600 terms at the rails take the fast path from float32 to float64.
@given(draws, st.sampled_from([1, 2, 7, 600]), st.booleans(), st.booleans())
def test_the_fast_sums_are_their_steps(draw, terms, shared, railed):
    x, weights = draw.int8(2, terms, 1 if shared else 3), draw.int8(terms, 3)
    zero_points = draw.zero_point(), draw.zero_point()
    if railed:
        x, weights, zero_points = x & 3 | 124, weights & 3 | 124, (-128, -128)
    margin = draw.integers(0, 2**31, 3) >> draw.integers(0, 20, 3)
    bias = np.where(draw.integers(0, 1, 3), INT32[1] - margin, INT32[0] + margin)
    acc, fault = bias, False
    for n in range(terms):
        acc, fault = add_terms(acc, fault, x[:, n, :, None], weights[n, :, None], *zero_points)
    fast, fast_fault = accumulate(x, weights, bias, *zero_points)
    assert (fast_fault == fault).all()
    assert (fast == np.where(fault, 0, acc)).all()


@given(draws, st.sampled_from([nm.MaxPool, nm.AveragePool]), st.integers(1, 9), st.integers(0, 3))
def test_a_pool_is_its_steps(draw, kind, taps, padding):
    x = draw.int8(1, taps, 4)
    pool = kind((1, taps + padding), nm.Window(padding=(0, 0, padding, 0)), draw.activation())
    running = pool.empty
    for tap in [*np.full((padding, 4), pool.empty), *x[0]]:
        running = pool.gather(running, tap[None])
    assert (pool.finish(running, np.array(taps))["result"] == pool(x)).all()


@given(draws, st.sampled_from([1, 2, 9, 300]))
def test_a_reduction_is_its_steps(draw, terms):
    x, axes = draw.int8(terms, 4) >> draw.integers(0, 7, 4), (-2,)
    total = nm.ReduceSum(axes, draw.requant(np.array([100.0 * terms])), draw.zero_point())
    for operator in (total, nm.ReduceMax(axes), nm.ReduceMin(axes)):
        running = 0 if operator is total else operator.empty
        for term in x:
            running = operator.gather(running, term[None])
        assert (operator.finish(running)["result"] == operator(x)).all()
    for operator in (nm.ArgMax(axes, 0), nm.ArgMax(axes, 1)):
        best, index = operator.empty, 0
        for seen, term in enumerate(x):
            best, index = operator.gather(best, index, seen, term[None])
        assert (index == x.argmax(0)).all()
        assert (operator.finish(index)["result"] == operator(x)).all()
