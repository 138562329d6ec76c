"""From a counterexample to one step of softmax, to rows that fail at the block's ports.

A step's operands are free, so they may be ones that no row gives, and its error may be lost in
the rounding to 8 bits. Each function takes the condition under which the step fails, looks near
the counterexample for one that is real and shows, and then builds the row.
"""

import itertools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.bench.transaction import Transaction
from npu_dv.kit.logic.deciding import witness
from npu_dv.kit.logic.enumeration import counterexample
from npu_dv.kit.logic.evaluation import Values, evaluate
from npu_dv.kit.logic.terms import FALSE, Term, absolute, eq, le, lt, variable
from npu_dv.kit.logic.walking import substituted, variables
from npu_dv.npu.claims import softmax_walk as walk
from npu_dv.npu.claims.softmax_rows import (
    FLAT_TOTAL,
    LARGEST,
    Logit,
    arguments_at_edges,
    arguments_for,
    fits,
    term_of,
)
from npu_dv.npu.claims.softmax_walk import (
    ARGUMENT,
    ESTIMATE,
    EXPONENTIAL,
    LAST_INDEX,
    LOGIT,
    MAXIMUM,
    MULTIPLIER,
    SHIFT,
    SUM,
    TOTAL,
    WHOLE,
)
from npu_dv.npu.softmax_parts import ExpPart, ReciprocalPart
from npu_dv.operators.operation import Operation
from npu_models import Softmax
from npu_models.compiler.packets import LONGEST_SOFTMAX
from npu_models.numerics.arrays import INT8, Array
from npu_models.numerics.fixed_point import wide
from npu_models.reference import softmax as reference

Cases: TypeAlias = Iterator[Case | Sequence[Operation]]
Found: TypeAlias = Iterator[tuple[Logit, list[int] | None]]  # with its row, if it has one

_NEIGHBOURS, _MOST_TRIED, _MOST_ROWS = 1 << 15, 200, 2
_SECONDS_A_SEARCH, _SECONDS_FOR_ROWS = 6, 40
_STAGES = 20  # at most, between the counter and a step
_SHOWING = -(2**29)  # a lower argument's own result is always the lowest


def _at(roots: Sequence[Term], values: Values, changes: Mapping[Term, Array]) -> list[Array]:
    count = min(map(len, changes.values()))
    fixed = {
        each: np.full(count, values[each]) for each in variables(*roots) if each not in changes
    }
    return evaluate(roots, {**fixed, **changes})


def _alike(failing: Term, values: Values, varied: Sequence[Term]) -> dict[Term, Array]:
    """The counterexample, and others that differ from it in a run of bits."""
    rng, drawn = np.random.default_rng(1), {}
    for each in varied:
        ends = np.sort(rng.integers(-8, each.bits + 8, (2, _NEIGHBOURS)).clip(0, each.bits), axis=0)
        flips = rng.integers(0, 1 << each.bits, _NEIGHBOURS) >> ends[0] << ends[0]
        flips &= ((1 << ends[1]) - 1) * rng.integers(0, 2, _NEIGHBOURS)
        drawn[each] = np.append(values[each], (values[each] ^ flips).clip(each.lo, each.hi))
    rows = np.stack(list(drawn.values()), axis=1)[_at([failing], values, drawn)[0] != 0]
    rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
    return dict(zip(drawn, rows[:_MOST_TRIED].T, strict=True))


def _also(failing: Term, values: Values, *wishes: Term) -> Iterator[Values]:
    """The counterexample, and then one for each wish that a solver can grant."""
    yield values
    for wish in wishes:
        with suppress(TimeoutError):
            if found := witness(failing & wish, _SECONDS_A_SEARCH):
                yield Values(values.numbers | found.numbers)


def _first(failing: Term, values: Values, changes: Mapping[Term, Term | int], free: Term) -> int:
    """A value of one variable at which it still fails. Raises LookupError."""
    (failing,) = substituted([failing], changes)
    (failing,) = substituted([failing], {n: values[n] for n in variables(failing) if n is not free})
    with suppress(TimeoutError):
        if found := counterexample(failing, FALSE, time.process_time() + _SECONDS_A_SEARCH):
            return found[free]
    raise LookupError


def _shift(values: Values) -> int:
    """The nearest that Softmax takes."""
    return max(1, values[SHIFT])


def _logit_for(argument: int, failing: Term, values: Values) -> Logit | None:
    """A fault may also hang on the row's settings."""
    own = set(variables(failing))
    if MULTIPLIER in own:
        settings = values[MULTIPLIER], _shift(values)
        reached, _ = reference.scaled_distance(np.arange(256), *settings)
        logit: Logit | None = Logit(*settings, int(np.argmin(abs(reached - argument))))
    else:
        logit = Logit.with_argument(argument, *[_shift(values)] * (SHIFT in own))
    if logit is None or MAXIMUM not in own:
        return logit
    has_room = values[MAXIMUM] - logit.distance >= INT8[0]
    return replace(logit, maximum=values[MAXIMUM]) if has_room else None


def _cases(found: Found, failing: Term, values: Values) -> Cases:
    """Where the counters take part in the fault, rows are padded to bring the logit there."""
    places = [values[n] for n in variables(failing) if n.detail[0].startswith(f"{walk.INDEX}#")]
    length = values[LAST_INDEX] + 1 if LAST_INDEX in set(variables(failing)) else 0
    deadline = time.process_time() + _SECONDS_FOR_ROWS
    in_time = itertools.takewhile(lambda _: time.process_time() < deadline, found)
    for logit, row in itertools.islice(((n, row) for n, row in in_time if row), _MOST_ROWS):
        lowest, rows = [logit.maximum - INT8[0]], []
        for back in range(_STAGES if places else 1):
            head = lowest * (places[0] - back - row.index(logit.distance) if places else 0) + row
            reach = length or min(LONGEST_SOFTMAX, len(head) + _STAGES * bool(places))
            rows.append(head + lowest * (reach - len(head)))
        yield [logit.operation(each) for each in rows if len(each) <= LONGEST_SOFTMAX] or [
            logit.operation(row)
        ]


def on_part(name: str, operands: Iterable[int]) -> Case:
    values = wide(list(operands))
    return Case(name, "proof", 1, (Phase((Transaction(len(values), {}, {"a": values}),)),))


def for_a_stored_row(
    values: Values, index: Term, last_index: Term, logit: Term, other: Term
) -> Cases:
    """A logit at its place, another at the start, and the lowest everywhere else."""
    place, length = values[index], max(values[index], values[last_index]) + 1
    for peer, spare in itertools.product((values[other], values[logit]), (0, 1)):
        row = np.full((1, min(length + spare, LONGEST_SOFTMAX)), INT8[0], np.int8)
        row[0, 0], row[0, place] = peer, values[logit]
        settings = (values[MULTIPLIER], _shift(values)), *((LARGEST, n) for n in (26, 23, 21))
        yield [Operation(Softmax(*each), (row,)) for each in settings]


def _showing(logit: Logit | None, wrong: int) -> Found:
    if logit:
        error = int(term_of(wrong) - term_of(logit.exponentials[logit.distance]))
        yield logit, next(logit.rows_showing(wrong, error), None)


def for_argument(failing: Term, got: Term, right: Term, values: Values) -> Cases:
    def found() -> Found:
        near, high = lt(_SHOWING // 4, right) | lt(_SHOWING // 4, got), le(INT8[1], MAXIMUM)
        wishes = near & high & lt(2**20, absolute(got - right)), near & high, near
        for each in _also(failing, values, *wishes):
            alike = _alike(failing, each, (MULTIPLIER, SHIFT, MAXIMUM, LOGIT))
            wrong, wanted = (
                reference.exp(np.minimum(n, 0)) for n in _at([got, right], each, alike)
            )
            for n in np.argsort(-abs(wrong - wanted), kind="stable")[:4]:
                multiplier, shift, maximum, logit = (int(x[n]) for x in alike.values())
                yield from _showing(Logit(multiplier, shift, maximum - logit, maximum), wrong[n])

    return _cases(found(), failing, values)


def for_exponential(failing: Term, got: Term, values: Values) -> Cases:
    def found() -> Found:
        arguments = _alike(failing, values, [ARGUMENT])[ARGUMENT]
        (wrong,) = _at([got], values, {ARGUMENT: arguments})
        for n in np.argsort(-abs(wrong - reference.exp(arguments)), kind="stable"):
            yield from _showing(_logit_for(int(arguments[n]), failing, values), int(wrong[n]))

    yield from _cases(found(), failing, values)
    others = [n for n in variables(failing) if n.detail[0].startswith("argument#")]
    others.sort(key=lambda n: int(n.detail[0].partition("#")[2]))
    beside = [values[each] for each in others]  # in the pipeline
    yield on_part(ExpPart.name, [*beside, values[ARGUMENT], *beside])


def for_sum(failing: Term, error: Term, before: Term, exp: Term, values: Values) -> Cases:
    """`exp` is the reference's, of ARGUMENT."""

    def real(each: Values) -> Iterator[tuple[int, int]]:
        """Sums and arguments."""
        alike = _alike(failing, each, (SUM, EXPONENTIAL))
        arguments = (arguments_for(alike[EXPONENTIAL])[:, None] - np.arange(8)).clip(ARGUMENT.lo)
        arguments, sums = arguments.ravel(), alike[SUM].repeat(8)
        (fails,) = _at([failing], each, {SUM: sums, EXPONENTIAL: reference.exp(arguments)})
        pairs = sorted(zip(sums[fails != 0].tolist(), arguments[fails != 0].tolist(), strict=True))
        yield from pairs[:8]
        for lowest, highest in ((_SHOWING * 2, -(2**22)), (-(2**22), 0)):
            with suppress(LookupError):
                free = variable("argument", lowest, highest)
                (own,) = substituted([exp], {ARGUMENT: free})
                yield each[SUM], _first(failing, each, {EXPONENTIAL: own}, free)
        with suppress(LookupError):
            nearest = int(reference.exp(arguments[0]))
            yield _first(failing, each, {EXPONENTIAL: nearest}, SUM), int(arguments[0])

    def found() -> Found:
        for each in _also(failing, values, lt(SUM, 4 * WHOLE), lt(SUM, FLAT_TOTAL - 2 * WHOLE)):
            for total, argument in real(each):
                if logit := _logit_for(argument, failing, each):
                    right = int(logit.exponentials[logit.distance])
                    there = Values(each.numbers | {SUM: total, EXPONENTIAL: right})
                    yield logit, next(logit.rows_showing(right, there[error], there[before]), None)

    return _cases(found(), failing, values)


def _with_totals(arguments: Array, totals: Array, failing: Term, values: Values) -> Found:
    kept = fits(arguments, totals)
    pairs = zip(arguments[kept].tolist(), totals[kept].tolist(), strict=True)
    for argument, total in itertools.islice(pairs, 8):
        if logit := _logit_for(argument, failing, values):
            yield logit, logit.row(total)


def for_reciprocal(failing: Term, got: Term, values: Values) -> Cases:
    def found() -> Found:
        bits = values[TOTAL].bit_length()
        halved = wide([values[TOTAL] << 28 >> bits + n for n in range(9)])
        totals = np.unique([*halved, *_alike(failing, values, [TOTAL])[TOTAL]])
        fails, wrong = _at([failing, got], values, {TOTAL: totals})
        for total, inverse in zip(totals[fails != 0], wrong[fails != 0], strict=True):
            exponentials = reference.exp(arguments := arguments_at_edges(int(total)))
            results = reference.shares(exponentials, inverse, reference.normalized(total)[1])
            showing = arguments[results != reference.probabilities(exponentials, total)[1]]
            yield from _with_totals(showing, np.full_like(showing, total), failing, values)

    yield from _cases(found(), failing, values)
    yield on_part(ReciprocalPart.name, reference.normalized(wide([values[TOTAL]]))[0])


def for_result(failing: Term, inverse: Term, estimate: Term, exp: Term, values: Values) -> Cases:
    """`inverse` is of ESTIMATE, `estimate` what the RTL makes that of TOTAL, `exp` of ARGUMENT."""
    possible = failing & (le((EXPONENTIAL + 2**11 >> 12) + WHOLE, TOTAL) | eq(EXPONENTIAL, LARGEST))
    inverted, real_inverse = substituted([possible, inverse], {ESTIMATE: estimate})
    (real,) = substituted([inverted], {EXPONENTIAL: exp})

    def among(arguments: Array, totals: Array) -> Found:
        arguments, totals = (n.ravel() for n in np.broadcast_arrays(arguments, totals))
        fails = _at([real], values, {ARGUMENT: arguments, TOTAL: totals})[0] != 0
        return _with_totals(arguments[fails], totals[fails], failing, values)

    def near(each: Values) -> Found:
        """With its exponential or none, and its sum or one with its reciprocal."""
        alike = _alike(failing, each, (TOTAL, ESTIMATE, EXPONENTIAL))
        giving = (1 << 50 + np.arange(9))[:, None] // max(1, each[inverse]) + np.arange(-1, 2)
        totals = np.unique([*giving.flat, *alike[TOTAL], TOTAL.hi]).clip(TOTAL.lo, TOTAL.hi)
        arguments = np.unique([0, *arguments_for(alike[EXPONENTIAL])])
        yield from among(arguments[::-1], totals[:, None])
        for total in (each[TOTAL], *range(3 * WHOLE, 4 * WHOLE, 40_009)):
            yield from among(arguments_at_edges(total), wide(total))

    def over_sums(each: Values) -> Found:
        """For each, the exponential that gives its product, and one at which a result changes."""
        product, bits = each[inverse] * each[EXPONENTIAL], each[TOTAL].bit_length()
        starts = range(1 << bits - 1, min(1 << bits, FLAT_TOTAL), 1 << 16)
        for start in (*starts[:32], *range(WHOLE, 8 * WHOLE, 1 << 16)):
            totals = np.arange(start, start + (1 << 16))
            own, estimates = _at([real_inverse, estimate], each, {TOTAL: totals})
            tried, own = {TOTAL: totals, ESTIMATE: estimates}, np.maximum(own, 1)
            same = np.minimum((product + own // 2) // own, LARGEST)
            hits = np.flatnonzero(_at([failing], each, tried | {EXPONENTIAL: same})[0])[:4096]
            yield from among(arguments_for(same[hits]), totals[hits])
            edges = np.minimum((1 << start.bit_length() + 33) // own - totals % 2, LARGEST)
            for total in totals[_at([failing], each, tried | {EXPONENTIAL: edges})[0] != 0][:4]:
                yield from among(arguments_at_edges(int(total)), total)

    def one_at_a_time(each: Values) -> Found:
        """Each operand is made real in turn, by trying all its values."""
        below, small = variable("below", 0, -_SHOWING), variable("total", WHOLE, FLAT_TOTAL)
        (own,) = substituted([exp], {ARGUMENT: -below})
        with suppress(LookupError):
            argument = -_first(possible, each, {EXPONENTIAL: own}, below)
            total = _first(real, each, {ARGUMENT: argument, TOTAL: small}, small)
            yield from among(wide(argument), wide(total))
        with suppress(LookupError):
            total = _first(inverted, each, {TOTAL: small}, small)
            argument = -_first(real, each, {ARGUMENT: -below, TOTAL: total}, below)
            yield from among(wide(argument), wide(total))

    def found() -> Found:
        likely = possible & le(2**30, inverse)
        roomy = likely & le((EXPONENTIAL >> 10) + WHOLE, TOTAL)  # it stays so for other sums
        for each in _also(failing, values, likely, roomy, roomy & le(2**25, EXPONENTIAL)):
            yield from near(each)
        yield from one_at_a_time(each)
        yield from over_sums(each)

    return _cases(found(), failing, values)
