"""The vectorized reference against plain arithmetic, and what it refuses."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npu_models as nm
from npu_dv.operators.draw import IDENTITY, OperatorDraw
from npu_models.graph.layers import single_layer
from npu_models.numerics.fixed_point import high, rshift
from npu_models.reference.profile import beyond_profile_1

int32s = st.integers(-(2**31), 2**31 - 1)
seeds = st.integers(0, 2**32)


@given(int32s, st.integers(0, 34))
def test_rshift_rounds_ties_away_from_zero(x, amount):
    magnitude = math.floor(Fraction(abs(x), 2**amount) + Fraction(1, 2))
    assert rshift(x, amount) == (-magnitude if x < 0 else magnitude)


@given(int32s, int32s)
def test_high_rounds_ties_up(a, b):
    assert high(a, b) == min(math.floor(Fraction(a * b, 2**31) + Fraction(1, 2)), 2**31 - 1)


@given(st.floats(2.0**-32, 2.0**29))
def test_a_quantized_multiplier_is_within_half_a_step(real):
    multiplier, shift = nm.quantize_multiplier(real)
    assert 2**30 <= multiplier < 2**31
    assert abs(multiplier - Fraction(real) / Fraction(2) ** (shift - 31)) <= Fraction(1, 2)


@given(seeds)
def test_convolution_equals_nested_loops(seed):
    draw = OperatorDraw(seed)
    x = draw.int8(*draw.integers(1, 5, 3))
    kernel, window = draw.window(x.shape, 3)
    window = draw.dilated(x.shape, kernel, window)
    conv = draw.conv(x, 2, kernel, window)
    acc = conv.trace(x)["acc"]
    for row, column, channel in np.ndindex(acc.shape):
        total = int(conv.bias[channel])
        for ky, kx, depth in itertools.product(*map(range, conv.weights.shape[1:])):
            y = row * window.stride[0] + ky * window.dilation[0] - window.padding[0]
            z = column * window.stride[1] + kx * window.dilation[1] - window.padding[2]
            if 0 <= y < x.shape[0] and 0 <= z < x.shape[1]:
                weight = int(conv.weights[channel, ky, kx, depth]) - conv.weight_zero_point
                total += (int(x[y, z, depth]) - conv.input_zero_point) * weight
        assert acc[row, column, channel] == total


def test_a_sum_past_the_exact_range_of_float32_is_exact():
    weights = np.full((1, 3001), 127, np.int8)
    layer = nm.FullyConnected(weights, [0], IDENTITY, input_zero_point=-128, weight_zero_point=-128)
    assert layer.trace(weights[0])["acc"] == 3001 * 255 * 255


def test_a_partial_sum_that_leaves_int32_and_returns_is_a_fault():
    layer = nm.FullyConnected(np.array([[1, -1]]), [2**31 - 2], nm.Requant(2**30, -24))
    assert layer([1, 5]) == 64
    with pytest.raises(nm.ArithmeticFault, match=r"layer 0 \(FULLY_CONNECTED\) overflows"):
        single_layer(layer, (2,))([2, 5])


@given(seeds)
def test_softmax_is_within_one_step_of_the_real_one(seed):
    draw = OperatorDraw(seed)
    scale, x = 2.0 ** draw.rng.uniform(-7, -1), draw.logits(3, draw.integer(1, 50))
    real = np.exp(scale * x.astype(float))
    real = np.minimum(256 * real / real.sum(axis=1, keepdims=True), 255) - 128
    assert np.abs(nm.Softmax.from_scale(scale)(x) - real).max() <= 1


ONES = np.ones((1, 1, 1, 1), np.int8)


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda: nm.Requant(-1, 0), "multiplier must be from 0"),
        (lambda: nm.Requant(1, 31), "shift must be from -31 to 30, not 31"),
        (lambda: nm.Requant(0.5, 0), "must be integers"),
        (lambda: nm.Requant([1, 2], [0, 0])(np.zeros(3, int)), "2 multipliers for 3 channels"),
        (lambda: nm.Requant(1, 0, 128), "zero_point"),
        (lambda: nm.Clamp((5, 4)), r"must be \(min, max\)"),
        (lambda: nm.Clamp((0, 4))([200]), "not 200"),
        (lambda: nm.Window((0, 1)), "stride"),
        (lambda: nm.Conv2D(ONES, [0, 0], IDENTITY), "2 biases for 1 channels"),
        (lambda: nm.Conv2D(ONES, [0], IDENTITY)(np.ones((2, 2, 3), int)), "has 3 channels"),
        (lambda: nm.MaxPool((3, 3))(ONES), "spans 3 pixels"),
        (lambda: nm.AveragePool((1, 1), nm.Window(padding=(1, 0, 0, 0)))(ONES), "wholly in"),
        (lambda: nm.Softmax.from_scale(2.0**-26), "must exceed"),
        (lambda: nm.quantize_multiplier(2.0**30), "must be below"),
        (lambda: nm.quantize_multiplier(math.nan), "finite"),
        (lambda: OperatorDraw(1).add()([1, 2], [1, 2, 3]), "do not broadcast"),
    ],
)
def test_illegal_parameters_are_named(call, phrase):
    with pytest.raises(nm.ParameterError, match=phrase):
        call()


def test_profile_1_names_each_excess():
    window = nm.Window((3, 1), (0, 0, 1, 0), (2, 1))
    depthwise = nm.DepthwiseConv2D(np.full((1, 1, 2), -128), [0, 0], IDENTITY, window)
    assert beyond_profile_1(depthwise, (4, 4, 1)) == [
        "a stride above 2",
        "a pad as large as the kernel",
        "dilation",
        "a depth multiplier",
        "a weight of -128",
    ]
    assert beyond_profile_1(nm.AveragePool((25, 5), nm.Window((25, 5))), (1, 25, 5, 8)) == []
