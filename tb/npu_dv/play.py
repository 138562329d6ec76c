"""The cocotb test that every simulator process runs: it plays one case and scores it."""

from dataclasses import replace
from typing import Any

import cocotb
import numpy as np

from npu_dv.axis.bulk import BulkLink
from npu_dv.axis.link import Exchange, Link, Request
from npu_dv.axis.stream import Beats
from npu_dv.benches.bench import Bench
from npu_dv.benches.inference import program_of
from npu_dv.case import BULK, PER_BEAT, Case, Phase
from npu_dv.design import Design
from npu_dv.failure import CheckError, Failure
from npu_dv.job import JOB_FILE, MESSAGES, OUTCOME_FILE, Job, Outcome
from npu_dv.model_record import record_model
from npu_dv.scoreboard import NOTHING_COMPARED, Scoreboard, describe


@cocotb.test()
async def job(harness: Any) -> None:
    asked: Job = MESSAGES.load(JOB_FILE)
    bench, case = asked.bench(), asked.case()
    outcome = await play(case, bench, _link(case.transport, harness, bench.design), asked.record)
    MESSAGES.save(OUTCOME_FILE, outcome)
    if outcome.failure:
        raise CheckError(outcome.failure)


def _link(transport: str, harness: Any, design: Design) -> Link:
    # The per-beat links are imported only when used: start-up is most of a short test's time.
    if transport == BULK:
        return BulkLink(harness, design)
    if transport == PER_BEAT:
        from npu_dv.axis.beat_link import BeatLink

        return BeatLink(harness, design)
    from npu_dv.axis.cocotbext_link import CocotbextLink

    return CocotbextLink(harness, design)


async def play(case: Case, bench: Bench, link: Link, record: bool = False) -> Outcome:
    outcome, reset_first = Outcome(), True
    for number, phase in enumerate(case.phases):
        board, owners = Scoreboard(bench.design.output), []
        for position, operation in enumerate(phase.operations):
            for expected in bench.expect(operation):
                board.expect(expected)
                owners.append(position)
        beats = Beats.join([bench.encode(operation) for operation in phase.operations])
        patience = max(bench.patience(operation) for operation in phase.operations)
        drain = phase.cut is None
        exchange = await link.exchange(
            Request(
                beats[: phase.cut],
                phase.traffic,
                board.expected_beats,
                patience,
                reset_first,
                drain,
            )
        )
        board.observe(exchange.received)
        failure = _first_failure(board, exchange, owners, drain)
        outcome = Outcome(outcome.compared + board.compared, link.cycle)
        if record:
            program = program_of(phase.operations[0].operator, case.config)
            outcome = replace(outcome, record=record_model(program, board, exchange))
        if failure:
            lines = (*failure.lines, _circumstances(phase, after_reset=reset_first and number > 0))
            return replace(outcome, failure=replace(failure, lines=lines, phase=number))
        reset_first = not drain
    return outcome if outcome.compared else replace(outcome, failure=NOTHING_COMPARED)


def _first_failure(
    board: Scoreboard, exchange: Exchange, owners: list[int], drained: bool
) -> Failure | None:
    """Whichever came first, since a later failure is often only its consequence."""
    wrong = board.first_wrong()
    mismatch = replace(describe(wrong[1]), operation=owners[wrong[0]]) if wrong else None
    found = [f for f in (exchange.failure, mismatch, board.count_failure(drained=drained)) if f]
    return min(found, key=lambda f: np.inf if f.cycle is None else f.cycle, default=None)


def _circumstances(phase: Phase, *, after_reset: bool) -> str:
    return f"traffic: {phase.traffic}" + ", after a reset in mid-packet" * after_reset
