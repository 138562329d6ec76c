"""Chooses tests, runs them and reports."""

import fnmatch
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from npu_dv.kit.bench.case_file import kept_jobs
from npu_dv.kit.bench.job import Job
from npu_dv.kit.check.bins import scored
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.run import bin_store, console, junit
from npu_dv.kit.run.follow_up import by_signature, follow_up
from npu_dv.kit.run.journal import Journal
from npu_dv.kit.run.note import failure_note
from npu_dv.kit.run.parts import fingerprint, write_part
from npu_dv.kit.run.runner import Result, Runner, Settings
from npu_dv.kit.sim.toolchain import simulator_named
from npu_dv.npu import rtl
from npu_dv.npu.benches import BENCHES
from npu_dv.npu.budgets import DIGITS, Budgets
from npu_dv.npu.model_tests import budget_jobs, model_jobs
from npu_models import NpuConfig

MOST_SEEDS = 10_000


@dataclass(frozen=True, kw_only=True)
class Selection:
    blocks: Sequence[str] = ()
    tests: Sequence[str] = ()  # names such as `ties` or `requant.ties`, with shell wildcards
    seed: int = 1
    seeds: int = 1
    config: NpuConfig = field(default_factory=NpuConfig)
    design: Design | None = None
    cases: Path = paths.DEFAULT_CASES
    models: Path | None = None


def chosen_jobs(selection: Selection, *, small: bool = False) -> list[Job]:
    """For the first seed. A kept case has a seed of its own."""
    design, config = selection.design, selection.config
    for block in selection.blocks:
        if block not in BENCHES:
            raise UsageError(f"unknown block {block!r}; BLOCK is one of {', '.join(BENCHES)}")
        if design and block != design.block:
            raise UsageError(f"the design is described for {design.block}; leave BLOCK out")
    known = []
    for block in dict.fromkeys([design.block] if design else selection.blocks or BENCHES):
        drawn = [
            Job(block, t, selection.seed, config, small, design) for t in BENCHES[block].tests()
        ]
        known += [job for job in drawn if not design or job.case().phases]
        known += kept_jobs(selection.cases, block, design)
        if block == "top" and not design:
            known += budget_jobs(DIGITS, "digits", config, Budgets(selection.cases, config))
    if selection.models:
        if not any(job.block == "top" for job in known):
            raise UsageError("MODELS run on the top; add top to BLOCK, or leave BLOCK out")
        known += model_jobs(
            selection.models, config, selection.seed, Budgets(selection.cases, config)
        )
    if design and not known:
        raise UsageError(f"no operation is within the limits of {design.top}; check its fields")

    chosen = set()
    for pattern in selection.tests or ["*"]:
        matches = {
            job.name
            for job in known
            if fnmatch.fnmatchcase(job.test, pattern) or fnmatch.fnmatchcase(job.name, pattern)
        }
        if not matches:
            names = ", ".join(sorted({job.test for job in known}))
            raise UsageError(f"no test matches {pattern!r}; TEST is one of {names}")
        chosen |= matches
    return [job for job in known if job.name in chosen]


def within_reach(jobs: list[Job], folder: Path | None) -> list[Job]:
    """RTL written for an earlier release keeps passing: it is told of the tests that it misses."""
    for pattern, reason in rtl.later_tests(rtl.replacement_files(folder)).items():
        for name in fnmatch.filter(dict.fromkeys(job.name for job in jobs), pattern):
            console.say(f"{name} is not run: {reason}")
            jobs = [job for job in jobs if job.name != name]
    if not jobs:
        raise UsageError(f"{folder}: its RTL can run none of the chosen tests; choose others")
    return jobs


def regress(selection: Selection, settings: Settings) -> list[Result]:
    """Prints progress and a summary, and writes results.xml."""
    jobs = chosen_jobs(selection, small=simulator_named(settings.sim).name == "icarus")
    jobs = within_reach(jobs, settings.rtl)
    drawn = [job for job in jobs if job.given is None]
    jobs += [replace(job, seed=job.seed + n) for n in range(1, selection.seeds) for job in drawn]
    if selection.design and not selection.tests:
        left_out = BENCHES[selection.design.block].tests().keys() - {job.test for job in drawn}
        for test in sorted(left_out):
            console.say(f"{test} is not run: all of it is beyond the design's limits")
    xml = settings.output / "results.xml"
    with console.Progress(len(jobs), "tests") as progress:
        runner = Runner(settings, progress.building)
        # A run that breaks off must not leave an earlier verdict to be read as its own.
        paths.remove(xml)
        paths.remove(settings.output / "report" / "regress.json")
        sources = fingerprint(settings.rtl, selection.design, selection.config)
        journal = Journal(
            settings.output, (sources, settings.sim, settings.waves, settings.timeout)
        )
        earlier = [journal.passed(job) for job in jobs]
        waiting = [job for job, result in zip(jobs, earlier, strict=True) if not result]
        if results := list(filter(None, earlier)):
            console.say(f"resuming: {len(results)} of {len(jobs)} tests have already passed")
            progress.advance(len(results))
        # The top bench's tests are the longest, so they start first.
        for result in runner.run(sorted(waiting, key=lambda job: job.block != "top")):
            journal.add(result)
            progress.finished(result)
            results.append(result)
        order = {id(job): position for position, job in enumerate(jobs)}
        results = follow_up(sorted(results, key=lambda result: order[id(result.job)]), runner)
    paths.write_text(xml, junit.document(results, settings))
    hits = _record(results, selection, settings, sources)
    journal.finish()
    console.summary(results, settings, progress.seconds, hits)
    return results


def _record(
    results: list[Result], selection: Selection, settings: Settings, sources: str
) -> Mapping[str, int]:
    """Leaves the regression's part of sign-off, and returns this run's coverage."""
    hits = bin_store.merged(results)
    failed = {result.job.name for result in results if not result.passed}
    figures = {
        "sim": settings.sim,
        "tests": {result.job.name: result.job.name not in failed for result in results},
        "failures": [failure_note(g[0], settings, g[1:]) for g in by_signature(results)],
        "bins": scored(bin_store.accumulate(settings.output, sources, hits)),
    }
    everything = {f"{block}.{test}" for block, bench in BENCHES.items() for test in bench.tests()}
    whole = everything <= {result.job.name for result in results}
    write_part(settings.output, "regress", sources, figures, passed=not failed, whole=whole)
    return hits
