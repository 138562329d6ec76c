"""Chooses tests, runs them and reports."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from npu_dv import paths
from npu_dv.benches import BENCHES
from npu_dv.case_file import kept_jobs
from npu_dv.debug.follow_up import follow_up
from npu_dv.design import Design
from npu_dv.errors import UsageError
from npu_dv.job import Job
from npu_dv.report import console, junit
from npu_dv.runner import Result, Runner, Settings
from npu_dv.sim.toolchain import simulator_named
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


def regress(selection: Selection, settings: Settings) -> list[Result]:
    """Prints progress and a summary, and writes results.xml."""
    jobs = chosen_jobs(selection, small=simulator_named(settings.sim).name == "icarus")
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
        results = []
        # The top bench's tests are the longest, so they start first.
        for result in runner.run(sorted(jobs, key=lambda job: job.block != "top")):
            progress.finished(result)
            results.append(result)
        order = {id(job): position for position, job in enumerate(jobs)}
        results = follow_up(sorted(results, key=lambda result: order[id(result.job)]), runner)
    paths.write_text(xml, junit.document(results, settings))
    console.summary(results, settings, progress.seconds)
    return results
