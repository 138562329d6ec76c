"""Terms mean the same to the builders, to numpy and to the solver as to Python's integers."""

import operator
import time

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from npu_dv.kit.logic import terms
from npu_dv.kit.logic.evaluation import Values, evaluate, samples
from npu_dv.kit.logic.solver import Solver
from npu_dv.kit.logic.walking import digest, substituted


def wrapped(x, bits, signed):
    return (x + (signed << bits - 1)) % (1 << bits) - (signed << bits - 1)


# On terms, and on numbers. n is a small constant.
STEPS = [
    *[
        (lambda a, b, c, n, f=f: f(a, b),) * 2
        for f in (
            operator.add,
            operator.sub,
            operator.mul,
            operator.and_,
            operator.or_,
            operator.xor,
        )
    ],
    (lambda a, b, c, n: ~a,) * 2,
    (lambda a, b, c, n: -a,) * 2,
    (lambda a, b, c, n: a >> n,) * 2,
    (lambda a, b, c, n: a << n,) * 2,
    (lambda a, b, c, n: a & (1 << n) - 1,) * 2,
    (lambda a, b, c, n: a << (b & 15),) * 2,
    (lambda a, b, c, n: a // (4 << (b & 7)) + a % (1 << (c & 3)),) * 2,
    (lambda a, b, c, n: a >> b, lambda a, b, c, n: a >> max(b, 0)),
    (lambda a, b, c, n: a // b, lambda a, b, c, n: a // b if b else 0),
    (lambda a, b, c, n: a % b, lambda a, b, c, n: a % b if b else 0),
    (lambda a, b, c, n: terms.lt(a, b), lambda a, b, c, n: int(a < b)),
    (lambda a, b, c, n: terms.le(a, b), lambda a, b, c, n: int(a <= b)),
    (lambda a, b, c, n: terms.eq(a, b), lambda a, b, c, n: int(a == b)),
    (lambda a, b, c, n: terms.ite(a, b, c), lambda a, b, c, n: b if a else c),
    (lambda a, b, c, n: terms.minimum(a, b), lambda a, b, c, n: min(a, b)),
    (lambda a, b, c, n: terms.maximum(a, b), lambda a, b, c, n: max(a, b)),
    (lambda a, b, c, n: terms.absolute(a), lambda a, b, c, n: abs(a)),
    (lambda a, b, c, n: terms.wrap(a, n), lambda a, b, c, n: wrapped(a, n, False)),
    (lambda a, b, c, n: terms.wrap(a, n, True), lambda a, b, c, n: wrapped(a, n, True)),
    (lambda a, b, c, n: terms.join(a, b, n), lambda a, b, c, n: a << n | b % (1 << n)),
    (
        lambda a, b, c, n: terms.ite(terms.between(a, b, c), a, n),
        lambda a, b, c, n: a if b <= a <= c else n,
    ),
    (
        lambda a, b, c, n: terms.select(a, [b, c, n, -7, b]),
        lambda a, b, c, n: [b, c, n, -7, b][min(max(a, 0), 4)],
    ),
]
NUMBERS = st.integers(-4, 4) | st.integers(-300, 300) | st.integers(-(2**66), 2**66)
PLACES = st.integers(0, 30)
PROGRAMS = st.lists(
    st.tuples(
        st.sampled_from(STEPS), PLACES, PLACES, PLACES, st.sampled_from([1, 2, 5, 8, 63, 64])
    ),
    max_size=10,
)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS).map(sorted), min_size=3, max_size=3), PROGRAMS)
def test_every_reading_of_a_term_agrees_with_python(ranges, program):
    inputs = [terms.variable(f"x{n}", lo, hi) for n, (lo, _, hi) in enumerate(ranges)]
    made, numbers = list(inputs), [x for _, x, _ in ranges]
    for (on_terms, on_numbers), *places, n in program:
        for results, step in ((made, on_terms), (numbers, on_numbers)):
            results.append(step(*(results[-1 - each % len(results)] for each in places), n))
    chosen = dict(zip(inputs, numbers, strict=False))
    assert all(term.lo <= x <= term.hi for term, x in zip(made, numbers, strict=True))
    assert Values(chosen).all(made) == numbers
    assert [each.value for each in substituted(made, chosen)] == numbers
    if max(each.bits for each in made) < 300:
        solver = Solver(time.process_time() + 60)
        for each in made:
            solver.vector(each)
        for each, x in chosen.items():
            solver.require(terms.eq(each, x))
        assert solver.check()
        assert [solver.number(each) for each in made] == numbers


def test_samples_stay_within_bounds_and_reach_both_ends():
    for lo, hi in ((-128, 127), (5, 9), (0, 2**64 - 1), (-(2**63), 2**63 - 1), (-(2**90), -3)):
        x = terms.variable("x", lo, hi)
        (drawn,) = evaluate([x], samples([x], 500, seed=1))
        assert (np.min(drawn), np.max(drawn)) == (lo, hi)


def test_a_digest_ignores_only_the_names_of_variables():
    a, b, c = (terms.variable(name, 0, 255) for name in "abc")
    assert digest(a - b) == digest(c - a)
    others = (a - b, a + b, a + a, a - terms.variable("b", 0, 254), a >> 1, a >> 2, a - 1, a - 2)
    assert len({digest(each) for each in others}) == len(others)
