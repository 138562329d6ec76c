"""The cocotb test that a simulator process runs: it does one job, and leaves the outcome."""

from typing import Any

import cocotb

from npu_dv.benches.bench import Bench
from npu_dv.case import Case
from npu_dv.debug.recorders import ExpectedBeats, TransactionLog
from npu_dv.failure import CheckError, Failure
from npu_dv.job import JOB_FILE, MESSAGES, OUTCOME_FILE, Job, Outcome
from npu_dv.play import play

PROBE_SECONDS = 50  # under the runner's own timeout
SPIN_SECONDS = 3  # where the failure is that time stands still, and every hit costs this long


@cocotb.test()
async def job(harness: Any) -> None:
    asked: Job = MESSAGES.load(JOB_FILE)
    bench, case = asked.bench(), asked.case()
    if asked.shrink:
        outcome = await _shrink(case, asked.shrink, bench, harness)
    else:
        outcome = await _play(case, bench, harness, asked.record)
    MESSAGES.save(OUTCOME_FILE, outcome)
    if outcome.failure:
        raise CheckError(outcome.failure)


async def _play(case: Case, bench: Bench, harness: Any, record: bool) -> Outcome:
    log, traced = TransactionLog(bench), "waves_from" in cocotb.plusargs
    observers = (log, ExpectedBeats(harness)) if traced else (log,)
    outcome = await play(case, bench, harness, *observers, record=record)
    if outcome.failure or traced:
        log.write(outcome.failure.cycle if outcome.failure else None)
    return outcome


async def _shrink(case: Case, failure: Failure, bench: Bench, harness: Any) -> Outcome:
    from npu_dv.debug.shrink import Shrinker
    from npu_dv.sim.launch import TIME_STANDS_STILL
    from npu_dv.sim.probe import in_fork

    async def probe(candidate: Case) -> Failure | None:
        async def trial() -> Failure | None:
            return (await play(candidate, bench, harness)).failure

        spins = failure.kind == TIME_STANDS_STILL
        return await in_fork(trial, SPIN_SECONDS if spins else PROBE_SECONDS)

    return Outcome(shrunk=await Shrinker(case, failure, bench, probe).shrink())
