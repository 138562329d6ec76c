"""npu_softmax against the reference, as a chain of steps from its input port to its output port."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    constant,
    eq,
    fresh,
    implies,
    ite,
    join,
    le,
    lt,
    ne,
    not_,
    variable,
)
from npu_dv.kit.logic.walking import substituted, variables
from npu_dv.kit.ports.languages import elaborate
from npu_dv.kit.prove.claim import Claim, Goal, Subject
from npu_dv.kit.prove.machine import Machine
from npu_dv.kit.prove.netlist import NETLIST, Netlist, write_netlist
from npu_dv.kit.prove.streaming import exchange
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.sim.data_files import scratch_folder
from npu_dv.kit.symbolic.array import Symbolic
from npu_dv.kit.symbolic.following import follow
from npu_dv.npu.claims import softmax_cases as cases
from npu_dv.npu.claims.softmax_rows import FLAT_TOTAL
from npu_dv.npu.claims.softmax_walk import (
    ARGUMENT,
    EXPONENTIAL,
    LAST_INDEX,
    LOGIT,
    MAXIMUM,
    MULTIPLIER,
    ROWS,
    SHIFT,
    SUM,
    TOTAL,
    WHOLE,
    beat_of,
    steps_of,
    stored_row,
)
from npu_dv.npu.softmax_parts import ReciprocalPart
from npu_models.numerics.arrays import INT32
from npu_models.reference import softmax as reference

VANISHED = -23 << 26  # the exponential of this is 0, and of all below it
# The sum's length, proved to be the reference's. That goes through a float, which is slow to try.
_BITS = sum((le(1 << n, TOTAL) for n in range(20, 31)), constant(20))
_ANY_ROW = (
    "a row has 1 to 4096 logits, with one multiplier and one shift from 0 to 31",
    f"the pipeline moves as in rows of {', '.join(str(n.length) for n in ROWS)} logits, with gaps "
    "and with the output held up; the row's counters hold any value in each cycle",
)
_CHAIN = "`{}` holds any value that the step before it can give"


def claims(_: Bench) -> Iterator[Claim]:
    def claim(
        what: str, says: str, goals: Callable[[Subject], Iterator[Goal]], *cut: str, **more: Any
    ) -> Claim:
        cuts = tuple(map(_CHAIN.format, cut))
        return Claim(f"softmax.{what}", says, goals, _ANY_ROW, cuts, **more)

    says = "At any place in a row, a logit updates the maximum, and is stored and read back twice."
    yield claim("row", says, _row, "maximum_q", "index_q", "last_index_q")
    says = "The distance, its cut-off and its scaling, for every logit, multiplier and shift."
    yield claim("distance", says, _distance, "maximum_q")
    says = "The exponential, for all 2^31 + 1 arguments."
    yield claim("exponential", says, _exponential, "scaled_q", seconds=150, quick=False)
    yield claim("sum", "One step of the sum, from any sum.", _sum, "exponential", "sum_q")
    says = "The normalization and the reciprocal, for every sum on which a result can depend."
    yield claim("reciprocal", says, _reciprocal, "sum_q")
    says = "npu_reciprocal by itself, for all 2^31 inputs."
    yield Claim("softmax.reciprocal_alone", says, _reciprocal_alone, seconds=150, quick=False)
    says = "The last scaling and the fault at the port, for every exponential, sum and reciprocal."
    yield claim("scaling", says, _scaling, "exponential", "sum_q", "u_reciprocal.y_q")


@cache
def _followed(function: Callable[..., Any], *operands: Any, given: Term = TRUE) -> list[Term]:
    """An operand that is a tuple is a row."""
    arrays = (Symbolic.of(list(n) if isinstance(n, tuple) else [n], np.int64) for n in operands)
    results = follow(function, *arrays, given=given)
    return [each.term for each in (results if isinstance(results, tuple) else [results])]


def _apart(got: Term, operand: Term) -> tuple[Term, Term]:
    """With all else held still, as an enumeration needs; and that all else does not matter."""
    (alone,) = substituted([got], {n: n.lo for n in variables(got) if n is not operand})
    return alone, eq(got, alone)


def _row(subject: Subject) -> Iterator[Goal]:
    steps = steps_of(subject.machine())
    (larger,) = _followed(reference.row_maximum, (MAXIMUM, LOGIT))
    for step, right, index in (("first maximum", LOGIT, FALSE), ("maximum", larger, TRUE)):
        replay = partial(cases.for_a_stored_row, index=index, last_index=TRUE, logit=LOGIT)
        for (got,) in steps[step]:
            yield Goal(f"the {step}", eq(got, right), cases=partial(replay, other=MAXIMUM))
    for (kept,) in steps["counters"]:
        yield Goal("the counters between the passes", kept)
    yield from _receiving(subject.machine(), larger)
    for index, logit, counted, read in steps["reading"]:
        replay = partial(
            cases.for_a_stored_row, index=index, last_index=LAST_INDEX, logit=logit, other=logit
        )
        for label, holds in (("the logit that is read", read), ("the next place", counted)):
            yield Goal(label, holds, le(index, LAST_INDEX), replay)


def _receiving(start: Machine, larger: Term) -> Iterator[Goal]:
    start.cycle(beat_of(fresh("first", LOGIT.lo, LOGIT.hi), last=False))
    start.write("maximum_q", MAXIMUM)
    start.write("last_index_q", LAST_INDEX)
    before = stored_row(start)
    for offered, last in ((True, True), (True, False), (False, False)):
        index = variable("index", 1, LAST_INDEX.hi - (offered and not last))
        (machine := start.copy()).write("index_q", index)
        machine.cycle(beat_of(LOGIT, last) if offered else {})
        end = index if last else index + 1
        replay = partial(
            cases.for_a_stored_row, index=index, last_index=end, logit=LOGIT, other=MAXIMUM
        )
        right = {"maximum_q": larger if offered else MAXIMUM, "index_q": index + offered}
        if last:
            right |= {"index_q": FALSE, "last_index_q": index, "sum_q": FALSE}
            right |= {"multiplier_q": MULTIPLIER, "shift_q": SHIFT}
        for name, each in right.items():
            holds = eq(machine.read(name, signed=each.lo < 0), each)
            yield Goal(f"{name} at any place in a row", holds, cases=replay)
        words = enumerate(zip(before, stored_row(machine), strict=True))
        stored = (eq(new, ite(eq(index, n) & int(offered), LOGIT, old)) for n, (old, new) in words)
        yield Goal("the stored row", all_of(*stored), cases=replay)


def _distance(subject: Subject) -> Iterator[Goal]:
    """Past the cut-off the reference takes 0, and the RTL any argument that gives 0."""
    below = le(LOGIT, MAXIMUM)
    distance = variable("distance", 0, 255)
    right, counts = substituted(
        _followed(reference.scaled_distance, distance, MULTIPLIER, SHIFT),
        {distance: MAXIMUM - LOGIT & 255},
    )
    for (got,) in steps_of(subject.machine())["argument"]:
        for label, given, holds in (
            ("a distance past the cut-off", below & not_(counts), le(got, VANISHED)),
            ("a scaled distance", below & counts, eq(got, right) & le(right, 0)),
        ):
            shifted, wanted = given & lt(0, SHIFT), ite(counts, right, VANISHED)
            replay = partial(cases.for_argument, shifted & not_(holds), got, wanted)
            yield Goal(label, holds, shifted, replay)
        # No distance is then past the cut-off. Softmax refuses this shift, so there is no case.
        holds = counts & eq(got, right) & le(right, 0)
        yield Goal("a scaled distance at shift 0", holds, below & eq(SHIFT, 0))


def _exponential(subject: Subject) -> Iterator[Goal]:
    (right,) = _followed(reference.exp, ARGUMENT)
    # In two variables, so that the polynomial is worked out once for all 128 multiples of 1/4
    below_zero = join(variable("quarters", -128, -1), variable("remainder", 0, 2**24 - 1), 24)
    for (got,) in steps_of(subject.machine())["exponential"]:
        alone, is_alone = _apart(got, ARGUMENT)
        replay = partial(cases.for_exponential, ne(got, right), got)
        yield Goal("the exponential depends on its argument alone", is_alone, cases=replay)
        holds = eq(alone, right) & implies(le(ARGUMENT, VANISHED), eq(right, 0))
        replay = partial(cases.for_exponential, ne(alone, right), alone)
        for label, argument in (("0", FALSE), ("a negative argument", below_zero)):
            yield _enumerated(f"the exponential of {label}", holds, ARGUMENT, argument, replay)


def _enumerated(
    label: str, holds: Term, operand: Term, values: Term, replay: Callable[[Values], cases.Cases]
) -> Goal:
    return Goal(
        label,
        substituted([holds], {operand: values})[0],
        cases=lambda found: replay(Values({operand: found[values]})),
        enumerating=True,
    )


def _sum(subject: Subject) -> Iterator[Goal]:
    steps = steps_of(subject.machine())
    (term,), (exp,) = _followed(reference.row_sum, EXPONENTIAL), _followed(reference.exp, ARGUMENT)
    for step, before in (("first sum", FALSE), ("sum", SUM)):
        for (got,) in steps[step]:
            error = got - (before + term)
            replay = partial(cases.for_sum, ne(error, 0), error, before, exp)
            yield Goal(f"the {step}", eq(got, before + term), cases=replay)
    # These bound the sums that the later steps are given.
    argument, counts = _followed(reference.scaled_distance, FALSE, MULTIPLIER, SHIFT)
    (largest,) = substituted([term], {EXPONENTIAL: substituted([exp], {ARGUMENT: argument})[0]})
    yield Goal("the maximum's term is the largest", counts & eq(largest, WHOLE) & le(term, WHOLE))


def _reciprocal(subject: Subject) -> Iterator[Goal]:
    small = variable("small total", TOTAL.lo, FLAT_TOTAL - 1)
    fraction, matters = TOTAL << 32 - _BITS & INT32[1], lt(TOTAL, FLAT_TOTAL)
    yield Goal("the fraction", eq(_followed(reference.normalized, TOTAL)[0], fraction), matters)
    (right,) = _followed(reference.reciprocal, fraction)
    for got, _ in steps_of(subject.machine())["reciprocal"]:
        alone, is_alone = _apart(got, TOTAL)
        replay = partial(cases.for_reciprocal, matters & ne(got, right), got)
        yield Goal("the reciprocal depends on the sum alone", is_alone, matters, replay)
        replay = partial(cases.for_reciprocal, matters & ne(alone, right), alone)
        yield _enumerated("the reciprocal of a sum", eq(alone, right), TOTAL, small, replay)


def _reciprocal_alone(subject: Subject) -> Iterator[Goal]:
    """A sum gives it only one input in sixteen."""
    part, whole = ReciprocalPart(), subject.target.design
    design = replace(part.design, sources=whole.sources, include_folders=whole.include_folders)
    wiring = part.wired(elaborate(design))
    with scratch_folder(subject.target.data) as folder:
        write_netlist(Yosys.find(), wiring, folder)
        machine = Machine(Netlist(folder / NETLIST), wiring, subject.deadline)
    (source,), (sink,) = wiring.sources, wiring.sinks
    a = variable("a", 0, INT32[1])
    (right,) = _followed(reference.reciprocal, a)
    done = exchange(machine, {source.name: [{"a": a}]}, {sink.name: 1})
    alone, is_alone = _apart(done.received[sink.name][0]["reciprocal"][0], a)

    def replay(values: Values) -> cases.Cases:
        yield cases.on_part(part.name, [values[a]])

    yield Goal("one result comes, of the input alone", done.complete & is_alone, cases=replay)
    yield Goal("the reciprocal", eq(alone, right), cases=replay, enumerating=True)


def _scaling(subject: Subject) -> Iterator[Goal]:
    steps = steps_of(subject.machine())
    (exp,), (fault,) = _followed(reference.exp, ARGUMENT), _followed(reference.overflows, TOTAL)
    any_inverse, any_bits = variable("inverse", *INT32), variable("bits", 20, 31)
    (share,) = _followed(reference.shares, EXPONENTIAL, any_inverse, any_bits)
    matters = lt(TOTAL, FLAT_TOTAL)
    _, estimate = next(iter(steps["reciprocal"]))
    yield Goal("the sum's length", eq(_followed(reference.normalized, TOTAL)[1], _BITS))
    for result, faulted, framed, inverse in steps["result"]:
        # The reciprocal of a larger sum is not proved, so there the two sides have any two.
        right, flat = (
            substituted([share], {any_inverse: each, any_bits: _BITS})[0]
            for each in (inverse, any_inverse)
        )
        for label, given, holds in (
            ("a result", matters, eq(result, right)),
            ("a result for a sum of 2^28 or more", not_(matters), eq(result, flat)),
            ("the fault and the row's end", TRUE, eq(faulted, fault) & framed),
        ):
            replay = partial(cases.for_result, given & not_(holds), inverse, estimate, exp)
            yield Goal(label, holds, given, replay)
