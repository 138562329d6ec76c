"""Plays a case through a transport and scores it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.case import BULK, PER_BEAT, Case
from npu_dv.kit.bench.job import PROGRESS_FILE, Outcome
from npu_dv.kit.bench.observer import Observer
from npu_dv.kit.check.explain import describe
from npu_dv.kit.check.scoreboard import NOTHING_COMPARED, Scoreboard
from npu_dv.kit.core.failure import Failure, earlier
from npu_dv.kit.core.stopwatch import timing
from npu_dv.kit.ports import loopback
from npu_dv.kit.ports.bulk_transport import BulkTransport
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.loopback import Loopback
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.transport import Exchange, Request, Transport
from npu_dv.npu.top.model_record import ModelRecord, joined, record_of


def _transport(transport: str, harness: Any, design: Design) -> Transport:
    # The per-beat links are imported only when used: start-up is most of a short test's time.
    if transport == BULK:
        return BulkTransport(harness, design)
    if transport == PER_BEAT:
        from npu_dv.kit.ports.per_beat_transport import PerBeatTransport

        return PerBeatTransport(harness, design)
    from npu_dv.kit.ports.cocotbext_transport import CocotbextTransport

    return CocotbextTransport(harness, design)


class Prepared(NamedTuple):
    """A phase with its beats packed and its answers computed."""

    request: Request
    loopbacks: list[Loopback]
    board: Scoreboard
    owners: list[int]  # the operation behind each expected tensor


def prepare(case: Case, bench: Bench) -> Iterator[Prepared]:
    reset_first = True
    for phase in case.phases:
        board, owners = Scoreboard(bench.design.output), []
        parts: list[Beats] = []
        loopbacks: list[Loopback] = []
        for position, operation in enumerate(phase.operations):
            with timing("reference"):
                replies = bench.expect(operation)
            if own := list(bench.loopbacks(operation, replies)):
                before = sum(map(len, parts)), board.expected_beats, board.stream.data.bytes
                loopbacks += [each.after(*before) for each in own]
            with timing("packing"):
                parts.append(bench.encode(operation))
            for expected in replies:
                board.expect(expected)
                owners.append(position)
        patience = max(bench.design.patience, *map(bench.patience, phase.operations))
        beats, drain = Beats.join(parts)[: phase.cut], phase.cut is None
        request = Request(beats, phase.traffic, board.expected_beats, patience, reset_first, drain)
        yield Prepared(request, loopbacks, board, owners)
        reset_first = phase.cut is not None


async def play(
    case: Case,
    bench: Bench,
    harness: Any,
    *observers: Observer,
    record: bool = False,
    prepared: Iterable[Prepared] = (),
) -> Outcome:
    """With `record`, a wrong value does not end it: each inference must still give its outputs."""
    transport, compared = _transport(case.transport, harness, bench.design), 0
    first: Failure | None = None
    records: list[ModelRecord] = []
    for number, (request, loopbacks, board, owners) in enumerate(prepared or prepare(case, bench)):
        phase = case.phases[number]
        for observer in observers:
            observer.before(board)
        with timing("simulation"):
            exchange = await loopback.exchange(transport, request, loopbacks)
        with timing("scoreboard"):
            failure = _score(request, exchange, board, owners)
            compared += board.compared
            if record or case.budget:
                records.append(record_of(phase.operations[0], case.config, board, exchange))
                failure = failure or _over_budget(case, records[-1])
                with PROGRESS_FILE.open("a") as progress:
                    progress.write("." * len(records[-1].cycles))
        with timing("coverage"):
            for observer in observers if not first else ():
                observer.after(phase, request, exchange)
        if failure and not first:
            interrupted = ", after a reset in mid-packet" * (request.reset_first and number > 0)
            lines = (*failure.lines, f"traffic: {phase.traffic}{interrupted}")
            first = replace(failure, lines=lines, phase=number)
        if failure and not (record and failure.kind == "wrong value" and not exchange.failure):
            break
    failure = first or (None if compared else NOTHING_COMPARED)
    return Outcome(
        compared, transport.cycle, failure, joined(records) if record and records else None
    )


def _score(
    request: Request, exchange: Exchange, board: Scoreboard, owners: list[int]
) -> Failure | None:
    board.observe(exchange.received)
    mismatch = None
    if wrong := board.first_wrong():
        mismatch = replace(describe(wrong[1], board.comparisons()), operation=owners[wrong[0]])
    return earlier(exchange.failure, mismatch, board.count_failure(drained=request.drain))


def _over_budget(case: Case, record: ModelRecord) -> Failure | None:
    if not case.budget or (cycles := int(record.cycles.max(initial=0))) <= case.budget:
        return None
    name = case.test.removeprefix("budget.").removeprefix("model.")
    lines = (
        f"an inference took {cycles:,} cycles, and its budget is {case.budget:,}",
        f'if that is meant, record it in cases/budgets.toml as "{name}" = {cycles}',
    )
    return Failure("over budget", lines)
