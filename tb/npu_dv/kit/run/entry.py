"""The cocotb test that a simulator process runs: it does one job, and leaves the outcome."""

from dataclasses import replace
from functools import partial
from typing import Any

import cocotb
import numpy.random  # noqa: F401 - or every fork would load it for itself

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.case import Case
from npu_dv.kit.bench.job import JOB_FILE, MESSAGES, OUTCOME_FILE, Job, Outcome
from npu_dv.kit.bench.play import play, prepare
from npu_dv.kit.bench.sampler import Sampler
from npu_dv.kit.core.failure import CheckError, Failure
from npu_dv.kit.core.stopwatch import SECONDS, timing
from npu_dv.kit.debug.recorders import ExpectedBeats, TransactionLog
from npu_dv.kit.debug.shrink import Shrinker
from npu_dv.kit.sim.launch import TIME_STANDS_STILL, TOOL_FAILED
from npu_dv.kit.sim.probe import in_fork

PROBE_SECONDS = 50  # under the runner's own timeout
MUTANT_SECONDS = 3600
SPIN_SECONDS = 3  # where the failure is that time stands still, and every hit costs this long


@cocotb.test()
async def job(harness: Any) -> None:
    asked: Job = MESSAGES.load(JOB_FILE)
    with timing("stimulus"):
        bench, case = asked.bench(), asked.case()
    if asked.shrink:
        outcome = await _shrink(case, asked.shrink, bench, harness)
    elif asked.mutants:
        outcome = await _try_mutants(case, asked.mutants, bench, harness)
    else:
        outcome = await _play(case, bench, harness, asked.record)
    MESSAGES.save(OUTCOME_FILE, replace(outcome, seconds=SECONDS))
    if outcome.failure:
        raise CheckError(outcome.failure)


async def _play(case: Case, bench: Bench, harness: Any, record: bool) -> Outcome:
    log, traced = TransactionLog(bench), "waves_from" in cocotb.plusargs
    with timing("coverage"):
        sampler, for_waves = Sampler(bench), [ExpectedBeats(harness)] if traced else []
    outcome = await play(case, bench, harness, log, sampler, *for_waves, record=record)
    if outcome.failure or traced:
        log.write(outcome.failure.cycle if outcome.failure else None)
    return replace(outcome, hits=sampler.hits)


async def _try_mutants(case: Case, mutants: tuple[int, ...], bench: Bench, harness: Any) -> Outcome:
    prepared, killed = list(prepare(case, bench)), {}

    async def trial(mutant: int) -> Failure | None:
        harness.mutant.value = mutant
        return (await play(case, bench, harness, prepared=prepared)).failure

    for mutant in mutants:
        failure = await in_fork(partial(trial, mutant), MUTANT_SECONDS)
        # Only a check may kill a mutant: a slow machine or a bug of ours must not raise the score.
        if failure and failure.kind in (TOOL_FAILED, TIME_STANDS_STILL):
            raise RuntimeError(f"mutant {mutant} got no verdict: {failure}")
        if failure:
            killed[str(mutant)] = failure.lines[0]
    return Outcome(tried=len(mutants), killed=killed)


async def _shrink(case: Case, failure: Failure, bench: Bench, harness: Any) -> Outcome:
    async def probe(candidate: Case) -> Failure | None:
        async def trial() -> Failure | None:
            return (await play(candidate, bench, harness)).failure

        spins = failure.kind == TIME_STANDS_STILL
        return await in_fork(trial, SPIN_SECONDS if spins else PROBE_SECONDS)

    return Outcome(shrunk=await Shrinker(case, failure, bench, probe).shrink())
