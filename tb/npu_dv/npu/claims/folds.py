"""The induction that pool and reduce share: a first beat, and one more from any state.

Only the registers that hold the state are named. Every other starts with any value, so no counter
or flag that the RTL keeps beside them can take part unseen.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from npu_dv.kit.logic.deciding import witness
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import FALSE, TRUE, Term, all_of, eq, fresh, join, le, lt, not_, wrap
from npu_dv.kit.logic.walking import substituted, variables
from npu_dv.kit.ports.design import INPUT
from npu_dv.kit.prove.claim import Goal, Subject
from npu_dv.kit.prove.machine import Beat, Machine
from npu_dv.npu.claims.packets import Packet, Result, Sender, hidden_counts, send
from npu_dv.operators.operation import Operation
from npu_models.compiler.packets import MOST_POOL_TAPS
from npu_models.numerics.arrays import INT8, Array

FIRST = "first_q"
SETTINGS = "a packet's settings are within their documented ranges, and the same on every beat"
ROOMY = MOST_POOL_TAPS - 1000  # a count after which some more beats can show an error
SECONDS_BY_COUNT = {4: 1, 300: 1, ROOMY: 3, MOST_POOL_TAPS: 20}  # to find a state of no more beats


class State(NamedTuple):
    """Of one lane."""

    taps: Term
    running: Term
    place: Term = FALSE


@dataclass(frozen=True)
class Register:
    path: str
    value: Term
    signed: bool = False
    low_bits: int = 0  # if only so many matter

    def write(self, machine: Machine) -> None:
        above = machine.read(self.path) >> self.low_bits
        value = join(above, self.value, self.low_bits) if self.low_bits else self.value
        machine.write(self.path, value)

    def read(self, machine: Machine) -> Term:
        found = machine.read(self.path, self.signed)
        return wrap(found, self.low_bits, self.signed) if self.low_bits else found


@dataclass(frozen=True)
class Tap:
    x: Sequence[Term]
    padding: Term
    last: Term


@dataclass(frozen=True)
class Path:
    """Beats as numbers, for every lane."""

    x: Array  # [beat, lane]
    padding: Array

    def then(self, x: Array | Sequence[int], padding: int = 0) -> "Path":
        """With more beats: rows, or a value for all lanes of each."""
        more = np.broadcast_to(np.asarray(x, int).T, (self.x.shape[1], len(x))).T
        return Path(np.vstack([self.x, more]), np.append(self.padding, [padding] * len(more)))


class Fold(Packet):
    """A packet of one operation. If it is `short`, it starts with its first beat."""

    settings: dict[str, Term]
    start: State
    legal: Term = TRUE  # of the settings
    pads = False
    between_packets: Sequence[Register] = ()

    def __init__(self, name: str, lanes: int, *, short: bool) -> None:
        self.name, self.lanes, self.short = name, lanes, short
        self.live_lanes = fresh("lanes", 1, lanes)
        taps = fresh("taps", 0, MOST_POOL_TAPS)
        self.before = [self.start if short else self.any_state(taps) for _ in range(lanes)]
        self.last = self.tap(TRUE)
        self._opening: list[Tap] = []

    @abstractmethod
    def any_state(self, taps: Term) -> State: ...

    @abstractmethod
    def invariant(self, state: State) -> Term: ...

    @abstractmethod
    def registers(self, state: State, lane: int, ended: Term = FALSE) -> list[Register]:
        """Those that hold a lane's state."""

    @abstractmethod
    def step(self, state: State, x: Term, padding: Term) -> State: ...

    @abstractmethod
    def finish(self, state: State) -> Result: ...

    @abstractmethod
    def history(self, values: Values, state: State) -> Array:
        """A lane's values that lead to a state, or as near to it as any do."""

    @abstractmethod
    def operation(self, values: Values, path: Path, *, ended: bool) -> Operation:
        """With one more beat that changes no result, unless the path has `ended`."""

    @abstractmethod
    def delayed(self, values: Values, path: Path, beats: int) -> Path:
        """Behind beats that leave the running value as it starts."""

    @abstractmethod
    def revealing(
        self, values: Values, path: Path, right: State, wrong: Sequence[int]
    ) -> list[Operation]:
        """Ways to go on, so that it shows at the port if the registers hold `wrong`."""

    def reachable(self, state: State) -> Term:
        return self.invariant(state)

    def tap(self, last: Term) -> Tap:
        padding = fresh("padding", 0, int(self.pads))
        return Tap([fresh("x", *INT8) for _ in range(self.lanes)], padding, last)

    def offer(self, tap: Tap) -> Beat:
        beat = self.settings | {"lanes": self.live_lanes, "x": tap.x, "tlast": tap.last}
        return beat | {"padding": tap.padding} if self.pads else beat

    def after(self, lane: int, taps: Sequence[Tap]) -> State:
        state = self.before[lane]
        for tap in taps:
            state = self.step(state, tap.x[lane], tap.padding)
        return state

    def given(self, lane: int, taps: Sequence[Tap]) -> Term:
        """The invariant before these beats, and that the packet can end within its limit."""
        still_to_come = FALSE if self.pads or not taps else not_(taps[-1].last)
        fits = le(self.after(lane, taps).taps + still_to_come, MOST_POOL_TAPS)
        return all_of(self.legal, self.short or self.invariant(self.before[lane]), fits)

    def preload(self, machine: Machine) -> None:
        for lane, state in enumerate(self.before):
            for register in self.between_packets if self.short else self.registers(state, lane):
                register.write(machine)

    def beat(self, *, last: bool) -> Beat:
        return self.offer(self.last if last else self.tap(FALSE))

    def opening(self, number: int) -> Beat:
        self._opening += [self.tap(FALSE) for _ in range(len(self._opening), number + 1)]
        return self.offer(self._opening[number])

    def opened_by(self, beats: int, involved: set[Term]) -> Term:
        facts = []
        for lane, preloaded in enumerate(self.before):
            if involved.isdisjoint(preloaded):
                continue
            state = self.start
            for tap in self._opening[:beats]:
                state = self.step(state, tap.x[lane], tap.padding)
            facts += [eq(a, b) for a, b in zip(preloaded, state, strict=True) if a in involved]
        return all_of(*facts)

    def as_sent(self, beats: int, values: Values) -> list[Operation]:
        taps = [*self._opening[:beats], self.last]
        x, padding = [values.of(list(n.x)) for n in taps], [values[n.padding] for n in taps]
        return [self.operation(values, Path(np.array(x), np.array(padding)), ended=True)]

    def end(self, machine: Machine, sender: Sender = send) -> None:
        self.preload(machine)
        sender(machine, self.beat(last=True))

    def result(self, beat: int, lane: int) -> Result:
        """Given the invariant after the last beat, which the claims about a step show."""
        state = self.after(lane, [self.last])
        given = all_of(self.legal, le(state.taps, MOST_POOL_TAPS), self.invariant(state))
        return replace(self.finish(state), given=given)

    def cases(self, beat: int, lane: int, goal: Goal, values: Values) -> Iterable[list[Operation]]:
        return self.reaching([self.last], None, lane, goal, values)

    def reaching(
        self,
        taps: Sequence[Tap],
        held: Sequence[Term] | None,
        lane: int,
        goal: Goal,
        values: Values,
    ) -> Iterator[list[Operation]]:
        """`held` is what the RTL's registers hold after these taps, if that is what is wrong."""
        values = self.simplest(goal, values)
        history = np.array([self.history(values, each) for each in self.before], int).T
        path = Path(history, np.zeros(len(history), int))
        for tap in taps:
            path = path.then(np.array([values.of(list(tap.x))]), values[tap.padding])
        ended = bool(taps and values[taps[-1].last])

        def shown(own: Path) -> list[Operation]:
            if held is None:
                return [self.operation(values, own, ended=ended)]
            return self.revealing(values, own, self.after(lane, taps), values.of(list(held)))

        yield [self.operation(values, path, ended=ended)]
        if held is not None:
            yield shown(path)
        for count in hidden_counts(values, goal.holds)[:1]:
            for beats in (count - len(history) + n for n in (0, 1, -1)):
                if beats > 0 and (self.pads or beats + len(path.x) < MOST_POOL_TAPS):
                    yield shown(self.delayed(values, path, beats))
            first = self.operation(values, Path(path.x[:1], path.padding[:1]), ended=True)
            if len(path.x):
                many = tuple(each.repeat(count, axis=0) for each in first.inputs)
                yield [replace(first, inputs=many), *shown(path)]

    def simplest(self, goal: Goal, values: Values) -> Values:
        """A counterexample whose state the ports can reach, in few beats if that will do."""
        involved = set(variables(goal.holds))
        states = [each for each in self.before if each.running in involved]
        failing = all_of(goal.given, not_(goal.holds), *map(self.reachable, states))
        for most, seconds in SECONDS_BY_COUNT.items() if states else ():
            if values[wish := failing & le(states[0].taps, most)]:
                break
            with suppress(TimeoutError):
                if found := witness(wish, seconds):
                    return Values(values.numbers | found.numbers)
        return values


def steps(subject: Subject, folds: Iterable[Fold]) -> Iterator[Goal]:
    """From any state that has the invariant, or between packets if a fold is `short`."""
    for fold in folds:
        yield from _steps(subject.machine(), fold)


def _steps(machine: Machine, fold: Fold) -> Iterator[Goal]:
    def holding(own: Machine, registers: Iterable[Register]) -> Term:
        return all_of(*(eq(each.read(own), each.value) for each in registers))

    between = [Register(FIRST, TRUE), *fold.between_packets]
    yield Goal("the state after a reset", holding(machine, between))
    machine.restart(frozenset())
    machine.write(FIRST, fold.short)
    fold.preload(machine)

    # One beat is the induction. Two also tie down a register that remembers the last beat.
    runs = []
    for taps in ([fold.tap(fresh("tlast", 0, 1))], [fold.tap(FALSE), fold.tap(FALSE)]):
        own = machine.copy()
        taken = [
            own.cycle({INPUT: fold.offer(n)}, fresh("tready", 0, 1)).taken[INPUT] for n in taps
        ]
        runs.append((own, taps, taken))
    offer = {
        **fold.beat(last=False),
        "tlast": fresh("tlast", 0, 1),
        "tvalid": fresh("tvalid", 0, 1),
    }
    untaken = not_(machine.cycle({INPUT: offer}, fresh("tready", 0, 1)).taken[INPUT])

    def goal(label: str, lane: int, own: Machine, taps: Sequence[Tap], facts: list[Term]) -> Goal:
        state, ended = fold.after(lane, taps), taps[-1].last if taps else FALSE
        registers = fold.registers(state, lane, ended)
        holds = holding(own, [*registers, Register(FIRST, ended)])
        if taps and fold.between_packets:
            holds &= not_(ended) | holding(own, between)
        (holds,) = substituted([holds], {n: TRUE for n in facts if n.value is None})
        given = all_of(fold.given(lane, taps), lt(lane, fold.live_lanes), *facts)
        bare = Goal(f"{fold.name}, lane {lane}, {label}", holds, given)
        held = [each.read(own) for each in registers]
        return replace(bare, cases=partial(fold.reaching, taps, held, lane, bare))

    for lane in range(fold.lanes):
        for own, taps, taken in runs:
            yield goal(f"after {len(taps)} more", lane, own, taps, taken)
        if not fold.short:
            yield goal("with no beat", lane, machine, [], [untaken])
    if fold.short:
        yield Goal("the state between packets", holding(machine, between), untaken)
    taps = runs[0][1]
    yield Goal(
        f"{fold.name}, the invariant", fold.invariant(fold.after(0, taps)), fold.given(0, taps)
    )


def spread(total: int, count: int) -> Array:
    """So many values of int8, as even as can be, that add up to a total."""
    level, more = divmod(total, max(count, 1))
    return np.asarray(level + (np.arange(count) < more)).clip(*INT8)
