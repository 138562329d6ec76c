"""From a packet's last beat to its reply at the port, for the blocks that fold many beats."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.logic.deciding import witness
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    constant,
    eq,
    implies,
    lt,
    not_,
)
from npu_dv.kit.logic.walking import variables
from npu_dv.kit.ports.design import INPUT, OUTPUT
from npu_dv.kit.ports.traffic import Stalls, Traffic
from npu_dv.kit.prove.claim import Goal, NotProvedError, Subject
from npu_dv.kit.prove.machine import Beat, Control, Machine
from npu_dv.kit.prove.streaming import FULL_RATE, HELD_UP, Exchange, exchange
from npu_dv.npu.claims.packets import Packet, send
from npu_dv.operators.operation import Operation

IDLE_CYCLES, LONGEST_REFUSAL = 4, 600
SECONDS_TO_REACH = 5  # for beats that lead to the state that a counterexample needs
UNCERTAIN = "when a beat moves depends on the data, or on a register that no claim knows"
RESTLESS = f"a register still changes after {LONGEST_REFUSAL} cycles of a stall"
TRAFFIC = (
    "a packet of any length is alone, has packets of one beat ahead of it or behind it, or is "
    "followed at full rate by one that ends at any distance; the output is taken at once, or "
    "refused until the reply can go no further"
)


def _refuse(machine: Machine, waiting: list[Beat]) -> list[Beat]:
    """Offers beats with the output refused, until nothing moves. Returns those not taken."""
    for _ in range(LONGEST_REFUSAL):
        before = machine.control()
        taken = machine.cycle({INPUT: waiting[0]} if waiting else {}, ready=False).taken[INPUT]
        if taken is TRUE:
            waiting = waiting[1:]
        elif taken is not FALSE:
            raise NotProvedError(UNCERTAIN)
        elif machine.control() == before:
            return waiting
    raise NotProvedError(RESTLESS)


def _inside(machine: Machine, idle: Control, packet: Packet) -> list[Control]:
    """What is constant after any number of beats and gaps: just after a beat, and after a gap.

    A register that differs at all is dropped whole, so that a counter is free at once.
    """
    machine.restart(idle)
    send(machine, packet.beat(last=False))
    known: dict[bool, Control] = {True: machine.control()}
    while True:
        before = dict(known)
        for start in before.values():
            for sends in (True, False):
                machine.restart(start)
                machine.cycle({INPUT: packet.beat(last=False)} if sends else {})
                known[sends] = known.get(sends, machine.control()) & machine.control()
        if known == before:
            return list(known.values())


@dataclass(frozen=True)
class _Run:
    how: str
    start: Control
    ahead: Sequence[Packet] = ()
    long: Packet | None = None
    behind: Sequence[Packet] = ()
    refused: bool = False
    follower: Packet | None = None
    at_each_distance: bool = False  # else the follower ends once the other replies are out
    opening: int = 0  # the follower's beats before its last
    refusal: int = 0  # cycles after the long packet's last beat, if it has a follower

    @property
    def packets(self) -> list[Packet]:
        return [*self.ahead, *filter(None, [self.long, self.follower]), *self.behind]

    def begin(self, machine: Machine) -> bool:
        """Up to the long packet's last beat, unless those ahead leave no room for it."""
        machine.restart(self.start)
        if self.long:
            ahead = [each.beat(last=True) for each in self.ahead]
            if ahead and _refuse(machine, [*ahead, self.long.beat(last=False)]):
                return False
            self.long.end(machine)
        return True

    def play(self, machine: Machine) -> Iterator[tuple["_Run", Exchange, Machine]]:
        """Each way that it goes, with what comes out and the machine that is left."""
        if not self.begin(machine):
            return
        if self.follower:
            yield from _overlaps(self, self.follower, machine)
            return
        waiting = [each.beat(last=True) for each in self.behind]
        waiting = _refuse(machine, waiting) if self.refused else waiting
        wanted = {OUTPUT: sum(each.reply_beats for each in self.packets)}
        got = exchange(machine, {INPUT: waiting}, wanted, HELD_UP if self.refused else FULL_RATE)
        yield self, replace(got, complete=got.complete & _stays_quiet(machine)), machine


def _stays_quiet(machine: Machine) -> Term:
    return all_of(*(not_(machine.cycle().valid[OUTPUT]) for _ in range(IDLE_CYCLES)))


@dataclass
class _Sink:
    """Refuses the output for some cycles, and then takes it."""

    refusal: int
    received: tuple[dict[str, list[Term]], ...] = ()
    cycles: int = 0

    def send(self, machine: Machine, beat: Beat) -> None:
        """Offers a beat until it is taken."""
        while self.cycles < self.refusal + LONGEST_REFUSAL:
            cycle = machine.cycle({INPUT: beat}, self.cycles >= self.refusal)
            self.cycles += 1
            if any(each.value is None for each in cycle.taken.values()):
                raise NotProvedError(UNCERTAIN)
            if cycle.taken[OUTPUT] is TRUE:
                self.received += (cycle.beats[OUTPUT],)
            if cycle.taken[INPUT] is TRUE:
                return
        raise NotProvedError(f"a reply is not out after {LONGEST_REFUSAL} cycles of another packet")

    def rest(self, machine: Machine, wanted: int) -> Exchange:
        for _ in range(self.refusal - self.cycles):
            machine.cycle(ready=False)
        got = exchange(machine, {}, {OUTPUT: max(0, wanted - len(self.received))})
        complete = got.complete & constant(len(self.received) <= wanted) & _stays_quiet(machine)
        return Exchange({OUTPUT: [*self.received, *got.received[OUTPUT]]}, complete)


def _cycles_to_rest(machine: Machine) -> int:
    """With the output refused and no beat offered."""
    for count in range(1, LONGEST_REFUSAL):
        before = machine.control()
        machine.cycle(ready=False)
        if machine.control() == before:
            return count
    raise NotProvedError(RESTLESS)


def _overlaps(
    run: _Run, follower: Packet, machine: Machine
) -> Iterator[tuple[_Run, Exchange, Machine]]:
    """The follower's last beat comes once the replies before it are out, then at each earlier beat.

    Its state is preloaded there, so that its goals are the same at every distance.
    """
    sink = _Sink(_cycles_to_rest(machine.copy()) if run.refused else 0)
    wanted = sum(each.reply_beats for each in run.packets)
    forks: list[tuple[int, Machine, _Sink]] = []
    while not forks or len(sink.received) < wanted - follower.reply_beats:
        sink.send(machine, follower.opening(len(forks)))
        forks.append((len(forks) + 1, machine.copy(), replace(sink)))
    for opening, own, own_sink in reversed(forks) if run.at_each_distance else forks[-1:]:
        follower.end(own, own_sink.send)
        how = f"{run.how}, the later packet of {opening + 1} beats"
        played = replace(run, how=how, opening=opening, refusal=sink.refusal)
        yield played, own_sink.rest(own, wanted), own


def replies(
    subject: Subject,
    long: Sequence[Packet],
    short: Sequence[Packet],
    followers: Sequence[Packet],
    *,
    in_traffic: Callable[[Packet], bool] = lambda _: True,
    checked: Callable[[Packet], bool] = lambda _: True,
) -> Iterator[Goal]:
    """Each reply, from every idle state that these packets can leave.

    `short` are of one beat, and enough to fill the block while its output is refused. `followers`
    are long too, and share no variable with `long`.
    """
    machine, seen = subject.machine(), set[Term]()
    idle, before = machine.control(), None

    def goals(runs: Iterable[_Run]) -> Iterator[Goal]:
        nonlocal idle
        for run, got, left in (way for each in runs for way in each.play(machine)):
            yield from _goals(subject.bench.name, run, got, checked, seen)
            if left.has_symbolic_handshakes:
                raise NotProvedError(UNCERTAIN)
            idle &= left.control()

    while idle != before:
        before = idle
        runs = [_Run("at full rate", idle, behind=short)]
        followed: list[_Run] = []
        for packet in long:
            after_beat, after_gap = _inside(machine, idle, packet)
            runs += [_Run("alone", after_beat, (), packet), _Run("late", after_gap, (), packet)]
            ways = [_Run("overlapped", after_beat, (), packet, at_each_distance=in_traffic(packet))]
            if in_traffic(packet):
                runs += [
                    _Run("at full rate", after_beat, (), packet, short),
                    _Run("refused", after_beat, (), packet, short, refused=True),
                    *(
                        _Run(f"behind {count}", idle, short[:count], packet, refused=True)
                        for count in range(1, len(short) + 1)
                    ),
                ]
                ways += [
                    replace(ways[0], how="overlapped and refused", refused=True),
                    _Run("overlapped behind 1", idle, short[:1], packet, refused=True),
                ]
            followed += [replace(run, follower=n) for run, n in product(ways, followers)]
        yield from goals(runs)
        if idle == before:  # these cost the most, so they wait for the widest idle state
            yield from goals(run for run in followed if any(map(checked, run.packets[-2:])))


def _goals(
    block: str, run: _Run, got: Exchange, checked: Callable[[Packet], bool], seen: set[Term]
) -> Iterator[Goal]:
    packets = run.packets

    def goal(label: str, holds: Term, given: Term, packet: Packet, place: tuple[int, int]) -> Goal:
        bare = Goal(f"{label}, {run.how}", holds, given)
        return Goal(bare.label, holds, given, partial(_cases, block, run, packet, place, bare))

    beats = iter(got.received[OUTPUT])
    for packet, number in ((each, n) for each in packets for n in range(each.reply_beats)):
        beat, name = next(beats), f"{packet.name}, beat {number}"
        if not checked(packet):
            continue
        lanes = len(beat["result"])
        marks = [eq(beat["tlast"][0], number == packet.reply_beats - 1)]
        for lane, keep in enumerate(np.array(beat["tkeep"], object).reshape(lanes, -1)):
            live, result = lt(lane, packet.live_lanes), packet.result(number, lane)
            value, fault = beat["result"][lane], beat["fault"][lane]
            real = TRUE
            if run.follower and packet is not run.follower:  # which has had only so many beats
                real = run.follower.opened_by(run.opening, set(variables(value, fault)))
            given = live & result.given & real
            own = partial(goal, given=given, packet=packet, place=(number, lane))
            holds = result.fault | eq(value, result.value)
            if (case := implies(real, holds)) not in seen:
                seen.add(case)
                yield from packet.parts(own(f"{name}, lane {lane}", holds), result.value, value)
            yield own(f"{name}, lane {lane}'s fault", eq(fault, result.fault))
            marks += [*(eq(each, live) for each in keep), live | not_(fault)]
        given = packet.result(number, 0).given
        yield goal(f"{name}, tkeep and tlast", all_of(*marks), given, packet, (number, 0))
    given = all_of(*(each.result(0, 0).given for each in packets))
    yield goal("the number of beats", got.complete, given, packets[0], (0, 0))


def _cases(
    block: str, run: _Run, failing: Packet, place: tuple[int, int], goal: Goal, values: Values
) -> Iterator[Case | list[Operation]]:
    """Alone, and then among the others, behind an output that is refused if it was."""
    candidates = iter(failing.cases(*place, goal, values))
    yield (alone := next(candidates))
    if run.follower:
        yield from _overlapping_cases(block, run, run.follower, place, goal, values)
    if len(run.packets) > 1:
        calm = Goal(goal.label, TRUE)
        around = (
            alone if each is failing else next(iter(each.cases(*place, calm, values)))
            for each in run.packets
        )
        operations = [operation for each in around for operation in each]
        cycles = sum(each.inputs[0].shape[1] for each in operations) + LONGEST_REFUSAL
        held = Phase(tuple(operations), Traffic(sink=Stalls(holds=1, hold=cycles)))
        yield Case(block, "proof.refused", 1, (held,)) if run.refused else operations
    yield from candidates


def _overlapping_cases(
    block: str, run: _Run, follower: Packet, place: tuple[int, int], goal: Goal, values: Values
) -> Iterator[Case | list[Operation]]:
    """With the follower's very beats, and the output released in the same cycle as in the run."""
    earlier, opened = run.packets[:-1], follower.opened_by(run.opening, set(variables(goal.holds)))
    goal = replace(goal, given=goal.given & opened & follower.result(0, 0).given)
    failing = goal.given & not_(goal.holds)
    with suppress(TimeoutError):
        if not values[failing] and (found := witness(failing, SECONDS_TO_REACH)):
            values = Values(values.numbers | found.numbers)
    values = earlier[-1].simplest(goal, values)
    for each in run.packets:  # a simulation fills dead lanes with values of its own
        if (wider := Values(values.numbers | {each.live_lanes: each.lanes}))[failing]:
            values = wider
    calm = Goal(goal.label, TRUE)
    before = [n for each in earlier for n in next(iter(each.cases(*place, calm, values)))]
    operations = [*before, *follower.as_sent(run.opening, values)]
    if not run.refused:
        yield operations
        return
    pause = LONGEST_REFUSAL * len(run.ahead)  # in which the one ahead comes to rest
    source = Stalls(holds=len(run.ahead), hold=pause)
    hold = sum(each.inputs[0].shape[1] for each in before) + pause + run.refusal - 1
    for cycles in (hold, hold + 1, hold - 1):
        traffic = Traffic(source, Stalls(holds=1, hold=cycles))
        yield Case(block, "proof.refused", 1, (Phase(tuple(operations), traffic),))
