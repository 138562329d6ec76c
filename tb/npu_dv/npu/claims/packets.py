"""From a packet's last beat to its reply at the port, for the blocks that fold many beats."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import FALSE, TRUE, Term, all_of, constant, eq, lt, not_, variable
from npu_dv.kit.logic.walking import substituted, variables
from npu_dv.kit.ports.design import INPUT, OUTPUT
from npu_dv.kit.ports.traffic import Stalls, Traffic
from npu_dv.kit.prove.claim import Goal, NotProvedError, Subject
from npu_dv.kit.prove.machine import Beat, Control, Machine, lanes_of
from npu_dv.kit.prove.streaming import FULL_RATE, HELD_UP, Exchange, exchange
from npu_dv.kit.symbolic.array import Symbolic
from npu_dv.kit.symbolic.following import follow
from npu_dv.operators.operation import Operation

IDLE_CYCLES, LONGEST_REFUSAL = 4, 600
UNCERTAIN = "when a beat moves depends on the data, or on a register that no claim knows"
TRAFFIC = (
    "a packet of any length is alone, or has packets of one beat ahead of it or behind it; the "
    "output is taken at once, or refused until nothing moves"
)


def specified(
    function: Callable[..., Any], *operands: Term | int, ordered: tuple[int, int] | None = None
) -> list[Term]:
    """A reference's results, each a single value, as terms. It is followed once for all lanes.

    `ordered` are the places of two operands of which the first is not the larger.
    """
    terms = [constant(each) for each in operands]
    stand_ins, results = _followed(function, tuple((n.lo, n.hi) for n in terms), ordered)
    return substituted(results, dict(zip(stand_ins, terms, strict=True)))


@cache
def _followed(
    function: Callable[..., Any],
    bounds: tuple[tuple[int, int], ...],
    ordered: tuple[int, int] | None,
) -> tuple[list[Term], list[Term]]:
    stand_ins = [variable(f"operand {place}", *each) for place, each in enumerate(bounds)]
    given = not_(lt(stand_ins[ordered[1]], stand_ins[ordered[0]])) if ordered else TRUE
    operands = (Symbolic.of(n) if n.value is None else np.array(n.value) for n in stand_ins)
    return stand_ins, [lanes_of(each)[0] for each in follow(function, *operands, given=given)]


def hidden_counts(values: Values, holds: Term, most: int = 1 << 17) -> list[int]:
    """What a counterexample needs in registers that no claim knows, were they counters."""
    hidden = (each for each in variables(holds) if each.detail[0].startswith("register#"))
    widest = sorted(hidden, key=lambda each: -each.hi)
    return [count for each in widest if 1 < (count := values[each]) <= most]


@dataclass(frozen=True)
class Result:
    """Of one lane. Where `fault` holds, the value means nothing."""

    value: Term
    fault: Term
    given: Term = TRUE

    def is_given_by(self, value: Term, fault: Term) -> Term:
        return eq(fault, self.fault) & (self.fault | eq(value, self.value))


class Packet(ABC):
    """A last beat, behind any state that earlier beats can leave, or as the only one."""

    name: str
    live_lanes: Term
    reply_beats = 1

    @abstractmethod
    def beat(self, *, last: bool) -> Beat:
        """The last one, or any other."""

    @abstractmethod
    def end(self, machine: Machine) -> None:
        """Preloads the state, and sends the last beat."""

    @abstractmethod
    def result(self, beat: int, lane: int) -> Result: ...

    @abstractmethod
    def cases(self, beat: int, lane: int, goal: Goal, values: Values) -> Iterable[list[Operation]]:
        """Ways to reach a counterexample from the ports, and to show it there."""

    def parts(self, goal: Goal, expected: Term, got: Term) -> Iterable[Goal]:
        """Easier goals that together imply the one about a lane's result."""
        return [goal]


def send(machine: Machine, beat: Beat) -> None:
    if machine.cycle({INPUT: beat}, ready=False).taken[INPUT] is not TRUE:
        raise NotProvedError("a beat may have to wait, though the block has room for its packet")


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
    raise NotProvedError(f"a register still changes after {LONGEST_REFUSAL} cycles of a stall")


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

    @property
    def packets(self) -> list[Packet]:
        return [*self.ahead, *filter(None, [self.long]), *self.behind]

    def play(self, machine: Machine) -> Exchange | None:
        """None if those ahead leave no room for the long packet."""
        machine.restart(self.start)
        if self.long:
            ahead = [each.beat(last=True) for each in self.ahead]
            if ahead and _refuse(machine, [*ahead, self.long.beat(last=False)]):
                return None
            self.long.end(machine)
        waiting = [each.beat(last=True) for each in self.behind]
        waiting = _refuse(machine, waiting) if self.refused else waiting
        wanted = {OUTPUT: sum(each.reply_beats for each in self.packets)}
        got = exchange(machine, {INPUT: waiting}, wanted, HELD_UP if self.refused else FULL_RATE)
        surplus = [machine.cycle().valid[OUTPUT] for _ in range(IDLE_CYCLES)]
        return replace(got, complete=all_of(got.complete, *map(not_, surplus)))


def replies(
    subject: Subject,
    long: Sequence[Packet],
    short: Sequence[Packet],
    *,
    in_traffic: Callable[[Packet], bool] = lambda _: True,
    checked: Callable[[Packet], bool] = lambda _: True,
) -> Iterator[Goal]:
    """Each reply, from every idle state that these packets can leave.

    `short` are of one beat, and enough to fill the block while its output is refused.
    """
    machine, seen = subject.machine(), set[Term]()
    idle, before = machine.control(), None
    while idle != before:
        before = idle
        runs = [_Run("at full rate", idle, behind=short)]
        for packet in long:
            after_beat, after_gap = _inside(machine, idle, packet)
            runs += [_Run("alone", after_beat, (), packet), _Run("late", after_gap, (), packet)]
            if in_traffic(packet):
                runs += [
                    _Run("at full rate", after_beat, (), packet, short),
                    _Run("refused", after_beat, (), packet, short, refused=True),
                    *(
                        _Run(f"behind {count}", idle, short[:count], packet, refused=True)
                        for count in range(1, len(short) + 1)
                    ),
                ]
        for run in runs:
            if got := run.play(machine):
                yield from _goals(subject.bench.name, run, got, checked, seen)
                if machine.has_symbolic_handshakes:
                    raise NotProvedError(UNCERTAIN)
                idle &= machine.control()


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
            own = partial(goal, given=live & result.given, packet=packet, place=(number, lane))
            if (holds := result.fault | eq(value, result.value)) not in seen:
                seen.add(holds)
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
