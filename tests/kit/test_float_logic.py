"""Floats as terms: numpy's evaluation and the solver's theory must both give what numpy does."""

import time

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npu_dv.kit.logic import deciding, float_casts, float_kinds, float_sums, floats
from npu_dv.kit.logic.deciding import NOT_PROVED, PROVED, REFUTED, decide
from npu_dv.kit.logic.evaluation import evaluate
from npu_dv.kit.logic.float_formats import BEYOND_THEORY, FLOAT32, IN_THEORY, format_of, is_float
from npu_dv.kit.logic.solver import Solver
from npu_dv.kit.logic.terms import TRUE, all_of, any_of, eq, ite, variable
from npu_dv.kit.logic.walking import ordered, substituted
from npu_dv.kit.symbolic.floats import UFUNCS, cast

TYPES = [np.dtype(name) for name in (*IN_THEORY, *BEYOND_THEORY)]
INTEGERS = [np.dtype(name) for name in ("bool", "int8", "uint16", "int32", "int64", "uint64")]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def drawn(dtype, seed, count=400):
    rng = np.random.default_rng(seed)
    anything = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
    if not is_float(dtype):
        return rng.integers(0, 2, count) > 0 if dtype.kind == "b" else anything >> seed
    ends = ml_dtypes.finfo(dtype)
    sizes = [0, 0, np.inf, np.nan, float(ends.max), float(ends.smallest_subnormal), 0.5, 1, 2.5]
    corners = rng.choice(sizes, count) * rng.choice([-1, 1], count)
    kinds = [anything, corners.astype(dtype), rng.normal(0, 40, count).astype(dtype)]
    return np.stack(kinds)[rng.integers(0, 3, count), np.arange(count)]


def as_terms_hold(values):
    return format_of(values.dtype).patterns(values) if is_float(values.dtype) else values.tolist()


def symbol(name, dtype):
    if is_float(dtype):
        return variable(name, 0, 256**dtype.itemsize - 1)
    return variable(
        name, *((0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max))
    )


def assert_gives(term, inputs, wanted, solved=6):
    """The solver must have no other answer, but for the payload of a NaN."""
    inputs = {each: np.array(as_terms_hold(values), object) for each, values in inputs.items()}
    result = symbol("wanted", wanted.dtype)
    right = (format_of(wanted.dtype).same if is_float(wanted.dtype) else eq)(term, result)
    inputs[result] = np.array(as_terms_hold(wanted), object)
    assert evaluate([right], inputs)[0].all()
    for n in range(solved):
        solver = Solver(time.process_time() + 60)
        for each, values in inputs.items():
            solver.require(eq(each, int(values[n])))
        solver.require(right ^ 1)
        assert solver.check() is False, {each: values[n] for each, values in inputs.items()}


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_each_function_gives_what_numpy_does(dtype):
    for seed, (function, rule) in enumerate(UFUNCS.items()):
        if function in (np.power, np.exp2):
            continue
        operands = [drawn(dtype, 100 * n + seed) for n in range(function.nin)]
        if function is np.ldexp:
            operands[1] = np.random.default_rng(1).integers(-300, 300, 400, np.int32)
        inputs = {symbol(f"x{n}", each.dtype): each for n, each in enumerate(operands)}
        got, wanted = rule(format_of(dtype), *inputs), function(*operands)
        for term, values in zip(got, wanted, strict=True) if function.nout > 1 else [(got, wanted)]:
            assert_gives(term, inputs, values, solved=2)


@pytest.mark.parametrize("source", [*TYPES, *INTEGERS], ids=str)
def test_each_cast_gives_what_numpy_does(source):
    for seed, target in enumerate([*TYPES, *INTEGERS * is_float(source)]):
        values, x = drawn(source, seed), symbol("x", source)
        if target.kind in "iu":
            sizes, ends = values.astype(float), np.iinfo(target)
            values = values[(sizes > ends.min) & (sizes < ends.max)]
        wanted = values.astype(float if target in TYPES[3:] and source in TYPES[3:] else source)
        assert_gives(cast(x, source, target), {x: values}, wanted.astype(target), solved=2)


def test_nothing_is_proved_of_a_nans_payload_or_of_an_integer_out_of_range():
    x = symbol("x", FLOAT32.dtype)

    def can_be(*conditions):
        return Solver(time.process_time() + 60).check(*conditions)

    for result in (floats.operation("add", FLOAT32, x, x), floats.product(x, x, FLOAT32)):
        assert can_be(eq(x, FLOAT32.nan), FLOAT32.is_nan(result) ^ 1) is False
        assert can_be(eq(x, FLOAT32.nan), eq(result, 0xFF81_2345))
    assert can_be(eq(x, FLOAT32.constant(1e20)), eq(floats.to_integer(x, FLOAT32, np.int32), 77))


STEPS = [np.add, np.subtract, np.multiply, np.minimum, np.maximum, np.copysign, np.negative]
STEPS += [np.rint, np.floor, np.ceil, np.trunc, np.absolute, np.sign]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(list(STEPS)), max_size=3), st.sampled_from([0.5, -0.0, -3, 96]))
def test_floats_that_are_never_rounded_stay_integers(steps, other):
    double, whole, rng = np.dtype(float), np.dtype(int), np.random.default_rng(1)
    format, x, shift = format_of(double), variable("x", -512, 511), variable("shift", 0, 7)
    inputs = {
        x: rng.integers(-512, 512, 300) >> rng.integers(0, 10, 300),
        shift: rng.integers(0, 8, 300),
    }
    divisor = UFUNCS[np.power](format, format.constant(2), cast(shift, whole, double))
    term = UFUNCS[np.divide](format, cast(x, whole, double), divisor)
    wanted = inputs[x] / 2.0 ** inputs[shift]
    for step in steps:
        term = UFUNCS[step](format, *[term, format.constant(other)][: step.nin])
        wanted = step(*[wanted, np.full(300, other, float)][: step.nin])
    assert_gives(term, inputs, wanted, solved=0)
    assert_gives(integer := cast(term, double, whole), inputs, wanted.astype(int), solved=0)
    assert not any(each.kind.lower for each in ordered(integer))


@pytest.mark.parametrize("name", BEYOND_THEORY)
def test_a_wrong_formula_for_a_cast_is_found_by_enumeration(name, monkeypatch, tmp_path):
    monkeypatch.setenv("NPU_DV_CACHE", str(tmp_path))
    format, around_one = format_of(name), range(0x3F00_0000, 0x4000_0000)
    later = time.process_time() + 600
    assert float_casts.widening_verdict(format).result == PROVED
    assert float_casts.narrowing_verdict(format, 0, around_one).result == NOT_PROVED
    assert float_casts.narrowing_verdict(format, later, around_one).result == PROVED
    tie = 0x3F80_0000 + (1 << 22 - format.fraction_bits)
    for wrong in (tie, 0x3F80_0123):  # a step that comes early, and a spike inside a run

        def formula(x, target, wrong=wrong):
            right = float_kinds.narrowed_by_bits(x, target)
            return ite(eq(x, wrong), right + 1, right)

        monkeypatch.setattr(float_casts, "narrowed_by_bits", formula)
        verdict = float_casts.narrowing_verdict(format, later, around_one)
        assert verdict.result == REFUTED and list(verdict.values.numbers.values()) == [wrong]


@pytest.mark.parametrize("name", ["add", "subtract"])
def test_the_parts_of_a_sum_leave_no_operands_out(name):
    a, b = (symbol(each, FLOAT32.dtype) for each in "ab")
    addition = float_sums.only_sum(floats.operation(name, FLOAT32, a, b))

    def covered(both_ways):
        parts = addition.parts(both_ways)
        return any_of(*(all_of(own, *map(eq, shapes, shapes.values())) for own, shapes in parts))

    assert decide(TRUE, covered(True), 60).result == PROVED
    half = covered(False)
    assert decide(TRUE, half | substituted([half], addition.mirror)[0], 60).result == PROVED
    drawn_ = {each: as_terms_hold(drawn(FLOAT32.dtype, n)) for n, each in enumerate((a, b))}
    same = FLOAT32.same(addition.term, *substituted([addition.term], addition.mirror))
    assert evaluate([same], drawn_)[0].all()


def test_a_counterexample_in_a_part_of_a_sum_has_whole_operands(monkeypatch):
    monkeypatch.setattr(deciding, "SECONDS_UNSPLIT", -1)
    a, b = (symbol(each, FLOAT32.dtype) for each in "ab")
    rare = eq(a, 0x8000_0005) & eq(b, 0x0080_0003)  # only in the second half of the parts
    verdict = decide(rare, eq(floats.operation("add", FLOAT32, a, b), 0), 60)
    assert verdict.result == REFUTED and verdict.values.all([a, b]) == [0x8000_0005, 0x0080_0003]
