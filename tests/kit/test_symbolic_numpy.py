"""numpy on symbolic arrays gives the values, the types and the shapes that numpy gives."""

import operator
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npu_dv.kit.logic.evaluation import Values, samples
from npu_dv.kit.logic.walking import variables
from npu_dv.kit.symbolic import following
from npu_dv.kit.symbolic.array import Form, Symbolic, symbols
from npu_dv.kit.symbolic.dtypes import limits
from npu_dv.kit.symbolic.following import follow
from npu_dv.kit.symbolic.refusal import ReferenceRaisesError

TYPES = st.sampled_from([np.dtype(code) for code in "?bBhHiIlLO"])
OPERATORS = "add sub mul floordiv mod and_ or_ xor lshift rshift lt le eq ne gt ge"
UFUNCS = "maximum minimum fmod logical_and logical_or logical_xor"
BINARY = [getattr(operator, n) for n in OPERATORS.split()] + [
    getattr(np, n) for n in UFUNCS.split()
]
UNARY = [operator.neg, operator.invert, abs, np.sign, np.square, np.logical_not, np.sum, np.cumsum]
TABLE, LIST = np.arange(16) ** 2 - 70, [3, 1, 4, 1, 5, 9, 2, 6]
GRID, KERNEL = np.arange(12).reshape(3, 4) * 7 % 11, np.array([[1, -2], [3, 0], [-1, 5]], np.int8)


@pytest.fixture(autouse=True)
def few_checks(monkeypatch):
    """These tests make a stricter one of their own."""
    monkeypatch.setattr(following, "CHECKS", 4)


def assert_as_numpy(function, *arguments, count=12):
    result = follow(function, *arguments)
    own = [each for each in arguments if isinstance(each, Symbolic)]
    drawn = samples(variables(*(term for each in own for term in each.terms.flat)), count, 2)
    for row in range(count):
        values = Values({term: int(numbers[row]) for term, numbers in drawn.items()})

        def plain(x, values=values):
            return x.holding(values.all(list(x.terms.flat))) if isinstance(x, Symbolic) else x

        with np.errstate(all="ignore"):
            wanted, got = function(*map(plain, arguments)), plain(result)
        np.testing.assert_array_equal(got, wanted)
        assert np.shape(got) == np.shape(wanted)
        if result.form is not Form.EITHER and not isinstance(wanted, int):
            assert type(got) is type(wanted) and np.asarray(got).dtype == np.asarray(wanted).dtype


@st.composite
def operands(draw, name):
    dtype = draw(TYPES)
    lowest, highest = limits(dtype) or (-(2**70), 2**70)
    small = st.integers(max(lowest, -70), min(highest, 70))
    ends = sorted(draw(small | st.sampled_from([lowest, highest])) for _ in range(2))
    x = symbols(name, draw(st.sampled_from([(), (2,), (2, 1)])), ends, dtype)
    return x[()] if x.form is Form.ARRAY and draw(st.booleans()) else x


def assert_as_numpy_or_raises_as_it_does(function, *arguments):
    with suppress(ReferenceRaisesError):  # which `follow` has seen the real function do
        assert_as_numpy(function, *arguments, count=4)


@settings(max_examples=150)
@given(st.sampled_from(BINARY), operands("a"), operands("b") | st.integers(-130, 260))
def test_types_promote_and_wrap(function, a, b):
    kinds = {getattr(each, "dtype", None) for each in (a, b)}
    is_long = np.dtype(object) in kinds and function is operator.lshift
    has_objects = np.dtype(object) in kinds and function in (np.fmod, np.logical_xor)
    is_real = np.dtype("u8") in kinds and any(n is not None and n.kind == "i" for n in kinds)
    if not (is_long or is_real or has_objects):
        assert_as_numpy_or_raises_as_it_does(function, a, b)


@settings(max_examples=60)
@given(st.sampled_from(UNARY), operands("a"), TYPES)
def test_one_operand_and_casts(function, a, dtype):
    if a.form is not Form.PYTHON:
        assert_as_numpy_or_raises_as_it_does(function, a)
        assert_as_numpy_or_raises_as_it_does(lambda x: x.astype(dtype), a)


def by_masks(x, n):
    y = x.copy()
    y[y > 50] = 50
    y[x < 0] = -x[x < 0] // 2
    y[x % 2 == 1] += n
    y[np.where(x > 100)] = -1
    y[x[:, 0] > 60, :] = 3
    np.putmask(y, x < -90, n)
    return y


def scattered(x, n):
    counts = np.zeros(8, int)
    for each in x.flat:
        counts[each & 7] += 1
    counts[x[0] % 8] = n
    return counts


def in_place(x, n):
    y = np.empty_like(x)
    row = y[0]
    row[:] = x[1]
    y[1] = n
    y += x
    np.clip(y, -9, 90, out=y)
    y >>= 1
    return y.T


FUNCTIONS = [
    by_masks,
    scattered,
    in_place,
    lambda x, n: np.piecewise(x, [x < 0, x > 9], [lambda own: own // 4, 9, lambda own: -own]),
    lambda x, n: np.interp(x, [-100, 0, 90], [0, 10, 255]) + np.packbits(x > n, axis=1),
    lambda x, n: TABLE[x % 16] + TABLE[x >> 4] + TABLE.take(x, mode="clip"),
    lambda x, n: np.arange(100, 356)[x] + np.take(LIST, x, mode="wrap") + LIST[n],
    lambda x, n: GRID[x % 3, n % 4] + GRID[n % 3][1] + GRID[..., x & 3].sum(0),
    lambda x, n: x[:, n % 3] + x[n % 2, ::-1][:2],
    lambda x, n: np.take_along_axis(x, x.argmin(1, keepdims=True), 1) + x.argmax(),
    lambda x, n: x @ KERNEL + KERNEL.T.dot(x[0]) + np.einsum("ij,ij->i", x, x),
    lambda x, n: x.astype(np.int8) @ KERNEL,
    lambda x, n: np.tensordot(x, x, 2) + np.outer(x[0], x[1]) + np.convolve(x[0], [1, 2], "same"),
    lambda x, n: np.vdot(x, x[::-1]) + np.correlate(x[0], x[1], "same") + np.vecdot(x, x)[0],
    lambda x, n: x.sum(0, np.int8) + x.max(0) - np.prod(x, 0) + np.ptp(x, 0) + x.cumsum(1),
    lambda x, n: x.sum(where=x > n) + np.count_nonzero(x) + x[x > 0].sum() + x.max(initial=n),
    lambda x, n: (x > 0).all(1) | np.any(x == n, axis=1) ^ np.isin(x[:, 0], [1, 2, -1]),
    lambda x, n: np.stack([x, np.roll(x, 1, 1)], -1).reshape(2, -1)[:, ::2] + np.tile(x[0], (2, 1)),
    lambda x, n: np.concatenate([np.pad(x, ((0, 0), (1, 1))), np.diff(x)], axis=1),
    lambda x, n: np.array([[n, x[0, 0]], [1, True]]) + np.full(2, n) + np.append(x[0, :1], n),
    lambda x, n: np.select([x < -5, x > n], [0, x * 2], -1) + np.choose(x & 1, [x, 7]),
    lambda x, n: np.clip(x.astype(np.int8), -n, 100) + np.int8(x) + np.uint8(x[0, 0]),
    lambda x, n: np.sort(x) + np.argsort(x, kind="stable") + np.searchsorted(TABLE, x),
    lambda x, n: np.digitize(x, [-3, 0, 9], right=True) + np.median(x, axis=1)[:, None],
    lambda x, n: (x * 300).astype(np.int16).view(np.uint8).reshape(-1, 4).view(np.int32),
    lambda x, n: np.unpackbits(x.astype(np.uint8), axis=1) + np.bitwise_count(x[:, :1]),
    lambda x, n: 2**n * x**2 + n**3 + 3**n + np.power(x, n),
    lambda x, n: np.gcd(x, 12) + np.frexp(x * 99991)[1],
    lambda x, n: (x.astype(object) << 70 + n) // 1000003,
    lambda x, n: np.round(x * 99991 / 2**n).astype(int) + np.floor(x * 2.0**-n + 0.5).astype(int),
    lambda x, n: np.rint(x.mean(1)).astype(np.int8) + np.fix(x[:, 0] / 7).astype(int),
    lambda x, n: np.round(127 / (1 + np.exp(-x / 16))).astype(np.int8),
    lambda x, n: np.where(x < 0, np.expm1(x / np.float32(8)), x * 0.1),
    lambda x, n: (x * 0.25) @ np.array([0.5, -2, 3]) + np.sum(x / 4, axis=1),
    lambda x, n: np.apply_along_axis(lambda row: row[:2] - row.min(), 1, x),
    lambda x, n: np.lib.stride_tricks.sliding_window_view(x, 2, axis=1).max(-1),
    lambda x, n: (np.ma.masked_less(x, n) * 2 + np.ma.array(x, mask=x == 9)).filled(-1),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_functions_of_arrays(function):
    x, n = symbols("x", (2, 3), (-128, 127)), symbols("n", (), (0, 7), object)
    assert_as_numpy(function, x, n)
