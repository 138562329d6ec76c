"""npu_mac_array: by induction over a tile's terms in every cell, and then out to the port.

A step names only the sums and `starting_q`. Every other register starts with any value.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import FALSE, TRUE, Term, all_of, eq, field, fresh, ite, join, lt, not_
from npu_dv.kit.logic.walking import substituted
from npu_dv.kit.ports.design import INPUT
from npu_dv.kit.prove.claim import Claim, Goal, Subject
from npu_dv.kit.prove.machine import Beat, Machine
from npu_dv.npu.claims.packets import (
    Packet,
    Result,
    Sender,
    hidden_counts,
    send,
    specified,
)
from npu_dv.npu.claims.replies import TRAFFIC, replies
from npu_dv.operators.block_operators import TileSums
from npu_dv.operators.operation import Operation
from npu_models.numerics.arrays import INT8, INT32, Array
from npu_models.reference.convolution import add_terms

STARTING = "starting_q"
LIMITS = "source_lane is below LANES, and a packet's settings do not change"
LINK = "that the reference's fast sums in floats are its steps one by one, which a test checks"


def _choose(source_lane: Array, *word: Array) -> Any:
    return (TileSums.chosen(np.stack(word).reshape(1, 1, -1), source_lane.reshape(1, 1)),)


def _add(acc: Array, fault: Array, x: Array, weight: Array, *zero_points: Any) -> Any:
    return add_terms(acc, fault, x.reshape(1), weight.reshape(1), *zero_points)


def _cell(row: int, lane: int) -> str:
    return f"g_lane[{lane}].g_row[{row}].u_cell.running_q"


def _held(machine: Machine, row: int, lane: int) -> Result:
    running = machine.read(_cell(row, lane))
    return Result(field(running, 0, 32, signed=True), field(running, 32, 1))


@dataclass(frozen=True)
class Terms:
    """One beat's."""

    words: list[list[Term]]
    weights: list[Term]
    source_lanes: list[Term]
    bias: list[Term]

    @classmethod
    def any(cls, rows: int, lanes: int) -> "Terms":
        def each_lane(name: str, lowest: int, highest: int) -> list[Term]:
            return [fresh(name, lowest, highest) for _ in range(lanes)]

        return cls(
            [each_lane("x", *INT8) for _ in range(rows)],
            each_lane("weight", *INT8),
            each_lane("source_lane", 0, lanes - 1),
            each_lane("bias", *INT32),
        )


class Tile(Packet):
    """If it is `short`, it starts with its first beat."""

    def __init__(self, rows: int, lanes: int, *, short: bool) -> None:
        self.rows, self.lanes, self.short = rows, lanes, short
        self.name, self.reply_beats = f"a tile of {rows} rows", rows
        self.live_lanes, self.last = fresh("lanes", 1, lanes), Terms.any(rows, lanes)
        self.zero_points = fresh("input_zero_point", *INT8), fresh("weight_zero_point", *INT8)
        self.before = {
            (row, lane): Result(self.last.bias[lane], FALSE)
            if short
            else Result(fresh("sum", *INT32), fresh("fault", 0, 1))
            for row, lane in product(range(rows), range(lanes))
        }
        self._results: dict[tuple[int, int], Result] = {}
        self._opening: list[Terms] = []

    def with_rows(self, rows: int) -> "Tile":
        """Of the same variables, so that its goals are this one's."""
        other = copy(self)
        other.name, other.reply_beats = f"a tile of {rows} rows", rows
        return other

    def offer(self, terms: Terms, last: Term) -> Beat:
        return {
            "x": [each for word in terms.words for each in word],
            "weight": terms.weights,
            "source_lane": terms.source_lanes,
            "bias": terms.bias,
            "lanes": self.live_lanes,
            "rows": self.reply_beats,
            "input_zero_point": self.zero_points[0],
            "weight_zero_point": self.zero_points[1],
            "tlast": last,
        }

    def beat(self, *, last: bool) -> Beat:
        terms = self.last if last else Terms.any(self.rows, self.lanes)
        return self.offer(terms, TRUE if last else FALSE)

    def preload(self, machine: Machine) -> None:
        """A cycle after a beat is taken, when the one before it has been added."""
        for place, state in () if self.short else self.before.items():
            machine.write(_cell(*place), join(state.fault, state.value, 32))

    def opening(self, number: int) -> Beat:
        while len(self._opening) <= number:
            self._opening.append(Terms.any(self.rows, self.lanes))
        return self.offer(self._opening[number], FALSE)

    def opened_by(self, beats: int, involved: set[Term]) -> Term:
        facts = []
        for (row, lane), preloaded in self.before.items():
            if involved & {preloaded.value, preloaded.fault}:
                state = Result(self._opening[0].bias[lane], FALSE)
                for terms in self._opening[:beats]:
                    state = self.step(state, terms, row, lane)
                facts.append(state.is_given_by(preloaded.value, preloaded.fault))
        return all_of(*facts)

    def as_sent(self, beats: int, values: Values) -> list[Operation]:
        sent, live = [*self._opening[:beats], self.last], values[self.live_lanes]
        x = np.array([values.of(each.words[: self.reply_beats]) for each in sent], np.int8)
        sums = TileSums(
            np.array([values.of(each.weights[:live]) for each in sent], np.int8),
            np.array([values.of(each.source_lanes[:live]) for each in sent]),
            np.array(values.of(sent[0].bias[:live])),
            *values.of(self.zero_points),
        )
        return [Operation(sums, (x.swapaxes(0, 1),))]

    def end(self, machine: Machine, sender: Sender = send) -> None:
        sender(machine, self.beat(last=True))
        self.preload(machine)

    def step(self, state: Result, terms: Terms, row: int, lane: int) -> Result:
        (x,) = specified(_choose, terms.source_lanes[lane], *terms.words[row])
        operands = state.value, state.fault, x, terms.weights[lane], *self.zero_points
        value, fault = specified(_add, *operands)
        return Result(value, fault)

    def result(self, beat: int, lane: int) -> Result:
        if (beat, lane) not in self._results:
            self._results[beat, lane] = self.step(self.before[beat, lane], self.last, beat, lane)
        return self._results[beat, lane]

    def cases(self, beat: int, lane: int, goal: Goal, values: Values) -> Iterable[list[Operation]]:
        return self.reaching([self.last], 0, beat, lane, goal, values)

    def reaching(
        self, beats: Sequence[Terms], after: int, row: int, lane: int, goal: Goal, values: Values
    ) -> Iterator[list[Operation]]:
        """The bias gives any sum, and terms of zero stand before and `after` the beats."""
        row, zero_points = min(row, self.reply_beats - 1), values.of(self.zero_points)
        bias = np.array([values[self.before[row, n].value] for n in range(self.lanes)])
        live = values[self.live_lanes]

        def tile(bias: Array, lead: Array) -> Operation:
            """`lead` is [term, input or weight], less their zero points, for the failing lane."""
            lead = np.vstack([lead, np.zeros((after, 2), int)])
            x = np.tile(lead[:, :1] + zero_points[0], (self.reply_beats, 1, self.lanes))
            weights = lead[:, 1:] * (np.arange(self.lanes) == lane) + zero_points[1]
            sources = np.zeros_like(weights)
            for each in beats:
                place = len(weights) - after
                x = np.insert(x, place, values.of(each.words[: self.reply_beats]), axis=1)
                weights = np.insert(weights, place, values.of(each.weights), axis=0)
                sources = np.insert(sources, place, values.of(each.source_lanes), axis=0)
            sums = TileSums(
                weights[:, :live].astype(np.int8), sources[:, :live], bias[:live], *zero_points
            )
            return Operation(sums, (x.astype(np.int8),))

        def behind(zeros: int) -> Operation:
            return tile(bias, np.zeros((zeros, 2), int))

        if values[self.before[row, lane].fault]:
            for total in (None, int(bias[lane])):
                start, lead = overflowing(total, zero_points)
                yield [tile(np.where(np.arange(self.lanes) == lane, start, bias), lead)]
        yield [plain := behind(0 if self.short else 1)]
        for count in hidden_counts(values, goal.holds)[:1]:
            yield from ([behind(count + n)] for n in (0, 1, -1))
            yield [replace(plain, inputs=(plain.inputs[0][:1],))] * min(count, 5000) + [plain]


def overflowing(total: int | None, zero_points: Sequence[int]) -> tuple[int, Array]:
    """A bias and terms that leave int32, and then wrap round to a total, if one is wanted."""
    a, b = (max((end - each for end in INT8), key=abs) for each in zero_points)
    a_sign, b_sign = np.sign(a), np.sign(b)
    bias = INT32[1] if a * b > 0 else INT32[0]
    distance = 1 if total is None else (total - bias) * int(a_sign * b_sign) % 2**32 or 2**32
    whole, rest = divmod(distance, abs(a * b))
    last = [(a, b_sign * (rest // abs(a))), (a_sign * (rest % abs(a)), b_sign)]
    return bias, np.vstack([np.tile((a, b), (whole, 1)), last])


def _steps(rows: int, lanes: int, subject: Subject, *, short: bool) -> Iterator[Goal]:
    """A term is added in the cycle after its beat is taken, whatever is offered in that one."""
    tile, machine = Tile(rows, lanes, short=short), subject.machine()
    live_rows = fresh("rows", 1, rows)

    def cycle(own: Machine, terms: Terms | None = None) -> tuple[Term, Term, Term]:
        """A beat that is not the last, or else anything. Whether it is ready, valid and last."""
        valid, last = (TRUE, FALSE) if terms else (fresh("tvalid", 0, 1), fresh("tlast", 0, 1))
        beat = tile.offer(terms or Terms.any(rows, lanes), last)
        offer = {**beat, "tvalid": valid, "rows": live_rows}
        return own.cycle({INPUT: offer}, fresh("tready", 0, 1)).read("s_axis_tready"), valid, last

    def goal(
        label: str, beats: list[Terms], own: Machine, expected: Result, facts: list[Term]
    ) -> Goal:
        held = _held(own, row, lane)
        holds = expected.is_given_by(held.value, held.fault)
        (holds,) = substituted([holds], {n: TRUE for n in facts if n.value is None})
        given = all_of(lt(row, live_rows), lt(lane, tile.live_lanes), *facts)
        bare = Goal(f"row {row}, lane {lane}, {label}", holds, given)

        def cases(row: int, lane: int, values: Values) -> Iterator[list[Operation]]:
            live = tile.with_rows(values[live_rows])
            return live.reaching(beats, 1, row, lane, bare, values)

        return replace(bare, cases=partial(cases, row, lane))

    yield Goal("the state after a reset", machine.read(STARTING))
    machine.restart(frozenset())
    machine.write(STARTING, short)
    one, silent, second = machine.copy(), machine.copy(), Terms.any(rows, lanes)
    taken, *_ = cycle(one, tile.last)
    tile.preload(one)
    # One beat is the induction. Two also tie down a register that remembers the last beat.
    two = one.copy()
    taken_again, *_ = cycle(two, second)
    between = two.copy()
    cycle(two)
    cycle(one)
    ready, valid, last = cycle(silent)
    starting = eq(silent.read(STARTING), ite(ready & valid, last, short))
    tile.preload(silent)
    ready_next, *_ = cycle(silent)
    for row, lane in product(range(rows), range(lanes)):
        yield goal("after 1 more", [tile.last], one, tile.result(row, lane), [taken])
        expected = tile.step(_held(between, row, lane), second, row, lane)
        yield goal("after 2 more", [tile.last, second], two, expected, [taken, taken_again])
        if not short:
            yield goal("with no beat", [], silent, tile.before[row, lane], [ready, not_(valid)])
    yield Goal("where a packet starts", starting)
    yield Goal("no term waits inside a packet", ready_next, ready & not_(valid & last))


def _replies(rows: int, lanes: int, subject: Subject) -> Iterator[Goal]:
    whole = Tile(rows, lanes, short=False)
    long = [whole, *(whole.with_rows(count) for count in range(1, rows))]
    short = [Tile(rows, lanes, short=True).with_rows(count) for count in (rows, 1)]
    followers = [Tile(rows, lanes, short=False)]
    return replies(subject, long, short, followers, in_traffic=lambda each: each is whole)


def claims(bench: Any) -> Iterable[Claim]:
    size = bench.rows, bench.lanes
    yield Claim(
        "mac_array.first_step",
        "Every cell starts from any bias, and adds the first term or overflows",
        partial(_steps, *size, short=True),
        (LIMITS,),
        quick=False,
    )
    yield Claim(
        "mac_array.step",
        "From any sum and fault, every cell adds any term or overflows, and a fault stays",
        partial(_steps, *size, short=False),
        (LIMITS, LINK),
    )
    yield Claim(
        "mac_array.result",
        "With its last term, every sum and fault of a tile of any size comes out in its place",
        partial(_replies, *size),
        (LIMITS, TRAFFIC),
        seconds=max(Claim.seconds, bench.rows**2 * bench.lanes // 4),  # each count of rows drains
    )
