"""Chooses tests, runs them and reports."""

import fnmatch
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from npu_dv.kit.bench.case_file import kept_jobs
from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.sampler import Sampler
from npu_dv.kit.check.bins import scored
from npu_dv.kit.core import paths, verdicts
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.run import bin_store, console, junit
from npu_dv.kit.run.follow_up import by_signature, follow_up
from npu_dv.kit.run.journal import Journal
from npu_dv.kit.run.note import failure_note
from npu_dv.kit.run.parts import write_part
from npu_dv.kit.run.runner import Result, Runner, Settings
from npu_dv.kit.run.suite import Suite
from npu_dv.kit.sim.simulators import simulator_named, usual_simulator

MOST_SEEDS = 10_000


@dataclass(frozen=True, kw_only=True)
class Selection:
    suite: Suite
    blocks: Sequence[str] = ()
    tests: Sequence[str] = ()  # names such as `ties` or `requant.ties`, with shell wildcards
    seed: int = 1
    seeds: int = 1
    cases: Path = paths.DEFAULT_CASES
    thorough: bool = False
    timed: bool = True


def chosen_jobs(selection: Selection, *, small: bool = False) -> list[Job]:
    """For the first seed. A kept case has a seed of its own."""
    known = []
    for ref in selection.suite.chosen(selection.blocks):
        known += [
            Job(ref, test, selection.seed, small, thorough=selection.thorough)
            for test in ref.bench.tests()
        ]
        known += kept_jobs(selection.cases, ref) + selection.suite.more_jobs(ref, selection.cases)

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
    return [replace(job, timed=selection.timed) for job in known if job.name in chosen]


def jobs_on(sim: str, selection: Selection) -> list[Job]:
    """A slow simulator gets small forms, or medium ones if its language has no faster one."""
    simulator = simulator_named(sim)
    jobs = chosen_jobs(selection, small=simulator.slow)
    medium = simulator.slow and simulator is usual_simulator(simulator.language)
    return [replace(job, medium=True) for job in jobs] if medium else jobs


def rehearse(jobs: Sequence[Job], runner: Runner) -> None:
    """A user's bench has its mistakes shown before the wait for a build."""
    for job in {job.block: job for job in jobs if job.ref.source}.values():
        runner.target(job)
        Sampler(job.bench)


def regress(selection: Selection, settings: Settings) -> list[Result]:
    """Prints progress and a summary, and writes results.xml."""
    xml = forget_results(settings.output)
    settings = settings.suited_to(selection.suite.chosen(selection.blocks))
    jobs = jobs_on(settings.sim, selection)
    drawn = [job for job in jobs if job.given is None and not job.skip]
    jobs += [replace(job, seed=job.seed + n) for n in range(1, selection.seeds) for job in drawn]
    with console.Progress(len(jobs), "tests") as progress:
        runner = Runner(settings, progress.building)
        rehearse(jobs, runner)
        sources = selection.suite.fingerprint(settings.rtl)
        journal = Journal(
            settings.output, (sources, settings.sim, settings.waves, settings.timeout)
        )
        earlier = [journal.passed(job) for job in jobs]
        waiting = [job for job, result in zip(jobs, earlier, strict=True) if not result]
        if results := list(filter(None, earlier)):
            console.say(f"resuming: {len(results)} of {len(jobs)} tests have already passed")
            progress.advance(len(results))
        # A bench with others inside it has the longest tests, so they start first.
        for result in runner.run(
            sorted(waiting, key=lambda job: not job.bench.design.inner_streams)
        ):
            journal.add(result)
            progress.finished(result)
            results.append(result)
        order = {id(job): position for position, job in enumerate(jobs)}
        results = follow_up(sorted(results, key=lambda result: order[id(result.job)]), runner)
    unchecked = {
        job.block: (*runner.target(job).unchecked, *["rate and latency"] * (not job.timed))
        for job in jobs
    }
    if all(result.skipped for result in results):
        reasons = "; ".join(dict.fromkeys(f"{each.job.name}: {each.skipped}" for each in results))
        raise UsageError(f"the design can run none of the chosen tests ({reasons}); choose others")
    paths.write_text(xml, junit.document(results, settings, unchecked))
    hits = _record(results, selection, settings, sources, unchecked)
    journal.finish()
    console.summary(results, settings, progress.seconds, hits, unchecked)
    return results


def forget_results(output: Path) -> Path:
    """A run that breaks off must not leave an earlier verdict to be read as its own."""
    verdicts.forget("regress", output)
    return output / "results.xml"


def _record(
    results: list[Result],
    selection: Selection,
    settings: Settings,
    sources: str,
    unchecked: Mapping[str, Sequence[str]],
) -> Mapping[str, int]:
    """Leaves the regression's part of sign-off, and returns this run's coverage."""
    hits = bin_store.merged(results)
    failed = {result.job.name for result in results if result.failure}
    figures = {
        "sim": settings.sim,
        "tests": {
            each.job.name: each.job.name not in failed for each in results if not each.skipped
        },
        "skipped": {each.job.name: each.skipped for each in results if each.skipped},
        "unchecked": {block: list(names) for block, names in unchecked.items() if names},
        "failures": [failure_note(g[0], settings, g[1:]) for g in by_signature(results)],
        "bins": scored(bin_store.accumulate(settings.output, sources, hits)),
    }
    everything = {
        f"{ref.name}.{test}" for ref in selection.suite.refs for test in ref.bench.tests()
    }
    whole = (
        selection.thorough
        and selection.timed
        and everything <= {result.job.name for result in results}
    )
    write_part(settings.output, "regress", sources, figures, passed=not failed, whole=whole)
    return hits
