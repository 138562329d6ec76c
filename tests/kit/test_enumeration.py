"""Enumeration tries every value, and its compiled code means what numpy does."""

import itertools
import math
import time
from random import Random

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.logic import enumeration, terms
from npu_dv.kit.logic.enumeration import counterexample, feasible
from npu_dv.kit.logic.enumeration_space import LANES, Space
from npu_dv.kit.logic.evaluation import evaluate
from npu_dv.kit.logic.terms import TRUE, Kind, all_of, eq, lt, ne, node, variable

STEPS = [
    lambda a, b, c, n: a + b,
    lambda a, b, c, n: a - b,
    lambda a, b, c, n: a * b,
    lambda a, b, c, n: a * (0x9E3779B97F4A7C15 >> n % 64),
    lambda a, b, c, n: a & b | ~c,
    lambda a, b, c, n: a ^ b,
    lambda a, b, c, n: a // b,
    lambda a, b, c, n: a % b,
    lambda a, b, c, n: a >> n,
    lambda a, b, c, n: a >> (b & 127),
    lambda a, b, c, n: a << (b & 7),
    lambda a, b, c, n: terms.wrap(a << (b & 255), n),
    lambda a, b, c, n: terms.wrap(a * b + c, n, signed=True),
    lambda a, b, c, n: terms.field(a * b, n // 2, n - n // 2),
    lambda a, b, c, n: terms.join(a, b, n),
    lambda a, b, c, n: terms.ite(lt(a, b), a, c),
    lambda a, b, c, n: eq(a & 3, b & 3),
    lambda a, b, c, n: terms.select(a & 7, [b, c, n, -7, a]),
    lambda a, b, c, n: terms.select(a & 7, [n, -n, 0, 9, -7, 2**20]),
]


def far_off():
    return time.process_time() + 600


@pytest.fixture(scope="module")
def compiled():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enumeration, "_seconds_in_numpy", lambda _: math.inf)
        yield


def every_value(inputs):
    rows = itertools.product(*(range(each.lo, each.hi + 1) for each in inputs))
    return dict(zip(inputs, np.array(list(rows), object).T, strict=True))


@pytest.mark.parametrize("width", [32, 64, 128])
@settings(max_examples=2, deadline=None, derandomize=True, phases=[Phase.generate])
@given(random=st.integers(0, 2**32).map(Random))
def test_compiled_terms_find_what_numpy_finds(compiled, width, random):
    starts = [random.randint(-(2**bits), 2**bits) - 3 for bits in (4, width - 3, 1)]
    counts = random.sample([random.randint(9, 700), random.randint(2, 6), 5], 3)
    inputs = [variable("x", lo, lo + n) for lo, n in zip(starts, counts, strict=True)]
    made = list(inputs)
    for step in random.sample(STEPS * 2, len(STEPS) * 2):
        term = step(*random.choices(made, k=3), random.randint(1, width))
        if term.value is None and Space(lt(term, made[0])).width <= width >= term.signed_bits:
            made.append(term)
    mixed = sum(terms.wrap(each, random.randint(1, 23)) for each in made) & 2**24 - 1
    mixed += sum(lt(a, b) for a, b in itertools.pairwise(random.sample(made, len(made) // 2)))
    (taken,) = evaluate([mixed], every_value(inputs))
    rare = int(random.choice(taken))
    assert Space(eq(mixed, rare)).width == width
    assert counterexample(TRUE, ne(mixed, rare), far_off())[mixed] == rare


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 40) | st.just(600)), max_size=3))
def test_the_steps_hold_every_value_and_no_other(ranges):
    inputs = [variable(f"x{n}", lo, lo + count) for n, (lo, count) in enumerate(ranges)]
    space = Space(all_of(*(lt(each, each.hi) for each in inputs)))
    if inputs and space.size < 10**5:
        values = space.values(*np.divmod(np.arange(space.steps * LANES), LANES))
        tried = np.stack([values[each] - each.lo for each in inputs])
        shape = [each.hi - each.lo + 1 for each in inputs]
        assert len(np.unique(np.ravel_multi_index(tried, shape))) == math.prod(shape)


@pytest.mark.parametrize("place", [(-(2**19), 0, -3), (2**19 + 4, 100, 3)])
def test_the_first_and_the_last_value_are_tried(place):
    inputs = variable("a", -(2**19), 2**19 + 4), variable("b", 0, 100), variable("c", -3, 3)
    there = all_of(*map(eq, inputs, place))
    assert counterexample(TRUE, terms.not_(there), far_off()).all(inputs) == list(place)


def test_a_goal_holds_only_where_it_is_given():
    a, b = variable("a", -(2**12), 2**12), variable("b", -(2**12), 2**12)
    holds = eq(a * b // b, a)
    assert counterexample(ne(b, 0), holds, far_off()) is None


def test_a_wide_variable_counts_only_by_the_bits_that_matter():
    x = variable("x", 0, 2**64 - 1)
    assert feasible(TRUE, lt(x * x, 5)) is None
    assert counterexample(TRUE, ne(x * x & 255, 2), far_off()) is None
    assert counterexample(TRUE, ne(x * x & 255, 9), far_off())[x * x & 255] == 9


def test_the_deadline_is_kept():
    a, b = variable("a", 0, 2**18 - 1), variable("b", 1, 2**18)
    with pytest.raises(TimeoutError):
        counterexample(TRUE, lt(a % b * 3, b * 3), time.process_time() + 0.6)


def halved(c):
    x = variable("x", 0, 2**25)
    kind = Kind("half", lambda _, x: x >> 1, lower=lambda *_: None, c=c)
    return x, node(kind, (x,), 0, 2**24)


def test_code_that_disagrees_with_numpy_proves_nothing():
    x, half = halved(lambda _, x: f"{x} / 4")
    with pytest.raises(ToolError, match="disagree on <half"):
        counterexample(TRUE, terms.le(half, x), far_off())


def test_a_kind_with_no_c_is_tried_in_numpy():
    x, half = halved(None)
    assert counterexample(TRUE, ne(half, 70_000), far_off())[x] == 140_000
