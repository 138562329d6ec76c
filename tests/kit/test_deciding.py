"""Cutting multipliers out, and narrowing a goal, never changes its verdict."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npu_dv.kit.logic import deciding, enumeration, sharing, splitting, sweeping
from npu_dv.kit.logic.deciding import NOT_PROVED, PROVED, REFUTED, decide, witness
from npu_dv.kit.logic.evaluation import evaluate
from npu_dv.kit.logic.narrowing import narrowed
from npu_dv.kit.logic.terms import TRUE, absolute, eq, ite, lt, ne, variable, wrap
from npu_dv.kit.logic.walking import digest

A, B, C = variable("a", -20, 19), variable("b", 0, 23), variable("c", -4, 5)
EVERY = dict(
    zip(
        (A, B, C),
        np.array([*itertools.product(range(-20, 20), range(24), range(-4, 6))]).T,
        strict=True,
    )
)
NUMBERS = st.integers(-30, 60)


def side(style, rare):
    """The same function in several styles, unless `rare` is ever true."""
    first = [A * B, B * wrap(A, 7, True), -(-A * B), ite(lt(A, 0), A * B, (A ^ 0) * wrap(B, 6))][
        style
    ]
    scaled = [first + 2 >> 2, (first >> 2) + (first >> 1 & 1)][style % 2]
    scaled += rare(first, scaled)
    square = [C * C, absolute(C) * absolute(C)][style // 2]
    return (
        ite(lt(C, 0), scaled * C, scaled * B) + square
        if style
        else scaled * ite(lt(C, 0), C, B) + square
    )


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 3), st.integers(0, 3), NUMBERS, NUMBERS, NUMBERS, st.booleans())
def test_a_verdict_is_that_of_trying_every_value(ours, theirs, product, b, limit, as_flag):
    with pytest.MonkeyPatch.context() as patch:  # so that these small products count as hard
        for module in (sharing, splitting):
            patch.setattr(module, "EASY", 0)
        patch.setattr(sweeping, "FEWEST_VALUES", 2)
        patch.setattr(deciding, "SAMPLES", 16)
        patch.setattr(enumeration, "feasible", lambda *_: None)
        left, right = side(ours, lambda p, _: eq(p, product) & ne(B, b)), side(theirs, lambda *_: 0)
        premise = ne(A * B, limit) & lt(B, 40 + limit)
        holds = eq(lt(left, 3), lt(right, -5) | lt(right, 3)) if as_flag else eq(left, right)
        verdict = decide(*narrowed(premise, holds), 60)
    met, held = evaluate([premise, holds], EVERY)
    assert verdict.result == (PROVED if held[met == 1].all() else REFUTED)
    assert not verdict.values or verdict.values.all([premise, holds]) == [1, 0]


def test_operands_are_found_for_a_product_and_a_prime_has_none():
    x, y = (variable(name, 0, 2**31 - 1) for name in "xy")
    assert sorted(witness(eq(x * y, 1546883597 * 1234567891)).all([x, y])) == [
        1234567891,
        1546883597,
    ]
    assert decide(TRUE, ne(x * y, 2**61 - 1), 0.3).result == NOT_PROVED


def test_lanes_come_to_one_goal_though_each_has_its_own_place():
    lanes = variable("lanes", 1, 8)

    def goal(lane):
        x = variable(f"x{lane}", 0, 255)
        return narrowed(lt(lane, lanes) & lt(A, B), eq(x & -(~(255 << lanes) >> lane & 1), x))

    assert len({digest(*goal(lane)) for lane in range(8)}) == 1
