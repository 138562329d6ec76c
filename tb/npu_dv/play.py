"""Plays a case through a link and scores it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from npu_dv.axis import relay
from npu_dv.axis.bulk import BulkLink
from npu_dv.axis.link import Link, Request
from npu_dv.axis.relay import Relay
from npu_dv.axis.stream import Beats
from npu_dv.benches.bench import Bench
from npu_dv.case import BULK, PER_BEAT, Case
from npu_dv.debug.explain import describe
from npu_dv.design import Design
from npu_dv.failure import earlier
from npu_dv.job import Outcome
from npu_dv.model_record import record_of
from npu_dv.observer import Observer
from npu_dv.scoreboard import NOTHING_COMPARED, Scoreboard
from npu_dv.stopwatch import timing


def _link(transport: str, harness: Any, design: Design) -> Link:
    # The per-beat links are imported only when used: start-up is most of a short test's time.
    if transport == BULK:
        return BulkLink(harness, design)
    if transport == PER_BEAT:
        from npu_dv.axis.beat_link import BeatLink

        return BeatLink(harness, design)
    from npu_dv.axis.cocotbext_link import CocotbextLink

    return CocotbextLink(harness, design)


class Prepared(NamedTuple):
    """A phase with its beats packed and its answers computed."""

    request: Request
    relays: list[Relay]
    board: Scoreboard
    owners: list[int]  # the operation behind each expected tensor


def prepare(case: Case, bench: Bench) -> Iterator[Prepared]:
    reset_first = True
    for phase in case.phases:
        board, owners = Scoreboard(bench.design.output), []
        parts: list[Beats] = []
        relays: list[Relay] = []
        for position, operation in enumerate(phase.operations):
            with timing("reference"):
                replies = bench.expect(operation)
            if own := list(bench.relays(operation, replies)):
                before = sum(map(len, parts)), board.expected_beats, board.stream.data.bytes
                relays += [each.after(*before) for each in own]
            with timing("packing"):
                parts.append(bench.encode(operation))
            for expected in replies:
                board.expect(expected)
                owners.append(position)
        patience = max(bench.design.patience, *map(bench.patience, phase.operations))
        beats, drain = Beats.join(parts)[: phase.cut], phase.cut is None
        request = Request(beats, phase.traffic, board.expected_beats, patience, reset_first, drain)
        yield Prepared(request, relays, board, owners)
        reset_first = phase.cut is not None


async def play(
    case: Case,
    bench: Bench,
    harness: Any,
    *observers: Observer,
    record: bool = False,
    prepared: Iterable[Prepared] = (),
) -> Outcome:
    link, outcome = _link(case.transport, harness, bench.design), Outcome()
    for number, (request, relays, board, owners) in enumerate(prepared or prepare(case, bench)):
        phase = case.phases[number]
        for observer in observers:
            observer.before(board)
        with timing("simulation"):
            exchange = await relay.exchange(link, request, relays)
        with timing("scoreboard"):
            board.observe(exchange.received)
            wrong = board.first_wrong()
        mismatch = None
        if wrong:
            mismatch = replace(describe(wrong[1], board.comparisons()), operation=owners[wrong[0]])
        failure = earlier(exchange.failure, mismatch, board.count_failure(drained=request.drain))
        with timing("coverage"):
            for observer in observers:
                observer.after(phase, request, exchange)
        outcome = Outcome(outcome.compared + board.compared, link.cycle)
        if record:
            outcome = replace(
                outcome, record=record_of(phase.operations[0], case.config, board, exchange)
            )
        if failure:
            interrupted = ", after a reset in mid-packet" * (request.reset_first and number > 0)
            lines = (*failure.lines, f"traffic: {phase.traffic}{interrupted}")
            return replace(outcome, failure=replace(failure, lines=lines, phase=number))
    return outcome if outcome.compared else replace(outcome, failure=NOTHING_COMPARED)
