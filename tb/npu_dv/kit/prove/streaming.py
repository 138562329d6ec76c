"""Sends beats through a machine, and covers every burst that may have come before."""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from npu_dv.kit.logic.deciding import NOT_PROVED, OUT_OF_TIME, Verdict, witness
from npu_dv.kit.logic.evaluation import Values, evaluate, samples
from npu_dv.kit.logic.terms import FALSE, TRUE, Term, all_of, eq, ite, le, lt, not_, select
from npu_dv.kit.logic.walking import variables
from npu_dv.kit.prove.claim import Goal, NotProvedError
from npu_dv.kit.prove.machine import Beat, Control, Machine, agreement, lanes_of
from npu_dv.kit.prove.paces import FULL_RATE as FULL_RATE
from npu_dv.kit.prove.paces import HELD_UP as HELD_UP
from npu_dv.kit.prove.paces import PACES as PACES
from npu_dv.kit.prove.paces import WITH_GAPS as WITH_GAPS
from npu_dv.kit.prove.paces import Endless, renamed
from npu_dv.kit.prove.paces import Pace as Pace

# Without a beat: where the handshakes are certain, and where they depend on the data
PATIENCE, SYMBOLIC_PATIENCE, SPARE_CYCLES = 2000, 300, 4
MOST_IDLE_STATES, SECONDS_FOR_CONTROL = 130, 5
BEATS = 4  # enough for a held output to fill a skid buffer, and stop the stages behind it
PACED = "beats come in short bursts: at full rate, with gaps, or with the output held up once"
LONG = "; or in one stream, stall or pause of any length. Other patterns are only simulated"
UNLISTED = (
    "only the first bursts after a reset were tried, as the design has too many idle "
    "states to list. Prove it with shorter queues or counters, by PARAMS"
)


_NOT_LISTED = Verdict(NOT_PROVED, how=(UNLISTED,))


class _UncertainError(Exception):
    """A register that may hold anything has a say in when a beat moves."""


@dataclass(frozen=True)
class Exchange:
    received: Mapping[str, list[dict[str, list[Term]]]]
    complete: Term  # all beats were taken, and just as many came as were wanted


def exchange(
    machine: Machine,
    sends: Mapping[str, Sequence[Beat]],
    wanted: Mapping[str, int],
    pace: Pace = FULL_RATE,
    given: Term | None = None,
) -> Exchange:
    """Runs until all are taken and the wanted have come. If they never do, they are anything.

    With `given`, it also waits for the slowest inputs that meet it, however rare they are.
    """
    due = {name: len(beats) for name, beats in sends.items()} | dict(wanted)
    counts, resting = dict.fromkeys(due, FALSE), dict.fromkeys(sends, 0)
    received: dict[str, dict[int, dict[str, list[Term]]]] = {name: {} for name in wanted}
    held, waited, spare, cycle = -1, 0, SPARE_CYCLES, None
    slowest: Values | None = None
    clock = itertools.count()
    while (done := all_of(*(le(due[n], counts[n]) for n in due))) is not TRUE:
        symbolic = any(each.value is None for each in counts.values())
        if symbolic and machine.needs_certain_handshakes:
            raise _UncertainError
        machine.has_symbolic_handshakes |= symbolic
        spare -= done is not FALSE and _holds_on_samples(done)
        if spare < 0 and given is not None:
            if slowest is None or slowest[done]:
                slowest = _slower(given & not_(done), machine.deadline)
            spare += slowest is not None
        if waited > (SYMBOLIC_PATIENCE if symbolic else PATIENCE) or spare < 0:
            break
        if next(clock) == pace.freed_at:
            machine.free(pace.counters)
        offers = {n: _offer(sends[n], counts[n]) for n in sends if counts[n].lo < due[n]}
        cycle = machine.cycle({n: x for n, x in offers.items() if not resting[n]}, held <= 0)
        held, waited = held - (held > 0), waited + 1
        for name in due:
            taken = cycle.taken[name]
            if name in sends:
                rests = taken is TRUE and machine.wiring.channels[name].stalls
                resting[name] = pace.gap if rests else max(0, resting[name] - 1)
            elif taken is not FALSE:
                held = pace.hold if held < 0 else held
                _note(received[name], cycle.beats[name], taken, counts[name], due[name])
            counts[name] += taken
            waited *= taken is not TRUE
    filled = {
        name: [own.get(n) or cycle.beats[name] for n in range(wanted[name])] if cycle else []
        for name, own in received.items()
    }
    return Exchange(filled, all_of(*(eq(counts[name], due[name]) for name in due)))


def until_idle(
    machine: Machine,
    sends: Mapping[str, Sequence[Beat]],
    wanted: Mapping[str, int],
    pace: Pace,
    given: Term,
) -> Exchange:
    """An exchange that leaves a design's control constant, though its latency depends on data.

    The pace's lead has variables of its own, and each of its replies is given in the usual ones.
    """
    count, back = len(pace.lead), [{new: old for old, new in n.items()} for n in pace.renamings]
    sends = {n: [*map(renamed, x, pace.renamings), *x[count:]] for n, x in sends.items()}
    done = exchange(machine, sends, wanted, pace, given)
    replies = {n: [*map(renamed, x, back), *x[count:]] for n, x in done.received.items()}
    if machine.has_symbolic_handshakes:
        for _ in range(SPARE_CYCLES):
            machine.cycle()
        machine.fix_constants(given, SECONDS_FOR_CONTROL)
    return Exchange(replies, done.complete)


def _holds_on_samples(condition: Term) -> bool:
    return bool(evaluate([condition], samples(variables(condition), 256, 1))[0].all())


def _slower(unfinished: Term, deadline: float) -> Values | None:
    try:
        return witness(unfinished, min(deadline - time.process_time(), 10**6))
    except TimeoutError:
        raise NotProvedError(OUT_OF_TIME) from None


def _offer(beats: Sequence[Beat], index: Term) -> Beat:
    if index.value is not None:
        return beats[index.value]
    offer: dict[str, object] = {"tvalid": lt(index, len(beats))}
    for name in {name for each in beats for name in each}:
        options = [lanes_of(each.get(name, name in ("tlast", "tkeep"))) for each in beats]
        lanes = range(max(map(len, options)))
        offer[name] = [select(index, [each[n % len(each)] for each in options]) for n in lanes]
    return offer


def _note(
    received: dict[int, dict[str, list[Term]]], beat: Beat, taken: Term, count: Term, most: int
) -> None:
    for place in range(count.lo, min(count.hi + 1, most)):
        now, earlier = taken & eq(count, place), received.get(place, beat)
        received[place] = {
            name: [ite(now, *pair) for pair in zip(lanes, earlier[name], strict=True)]
            for name, lanes in beat.items()
        }


def bursts(
    machine: Machine, burst: Callable[[Machine, Pace], list[Goal]], endless: Endless | None = None
) -> tuple[list[Goal], str]:
    """The goals of a burst at each pace from each idle state, and what they assume.

    An idle state is some constant bits, with anything in the others. The list is closed once every
    burst ends in one of them, and so it covers any number of bursts. Past some number of states, a
    register in which they differ may hold anything. With `endless`, the first state gets long
    paces too.
    """
    goals: dict[Control, list[Goal]] = {}
    states, listed, certain = [machine.control()], list[Goal](), True
    assumed = PACED
    patience = (3 * time.process_time() + machine.deadline) / 4
    while (state := next((each for each in states if each not in goals), None)) is not None:
        goals[state] = []
        (start := machine.copy()).restart(state)
        longer = list(endless.paces(start)) if endless and not listed else []
        assumed += LONG * bool(longer)
        for pace in (*PACES, *longer):
            own = machine.copy()
            own.restart(state)
            own.has_symbolic_handshakes = False
            own.needs_certain_handshakes = certain and (bool(listed) or pace in longer)
            try:
                goals[state] += burst(own, pace)
            except _UncertainError:
                unlisted = Goal("later beats", TRUE, decided=_NOT_LISTED)
                return [*listed, *goals[state], unlisted], assumed
            certain &= not own.has_symbolic_handshakes
            for _ in range(SPARE_CYCLES):
                own.cycle()
            has_room = len(states) < MOST_IDLE_STATES and time.process_time() < patience
            states = _with(states, own.control(), has_room=has_room)
        listed += goals[state]
    return listed, assumed


def _with(states: list[Control], new: Control, *, has_room: bool) -> list[Control]:
    for place, state in enumerate(states):
        if not _conflicts(state, new):
            return [*states[:place], agreement(state, new), *states[place + 1 :]]
    if has_room:
        return [*states, new]
    for state in states:
        differing = _conflicts(state, new)
        new = frozenset(each for each in agreement(state, new) if each[0] not in differing)
    return [new]


def _conflicts(first: Control, second: Control) -> set[object]:
    others = dict(second)
    return {
        place
        for place, digits in first
        if any(a + b in ("01", "10") for a, b in zip(digits, others.get(place, ""), strict=False))
    }
