"""Chooses tests, runs them and reports."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, field

from npu_dv import paths
from npu_dv.benches import BENCHES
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


def chosen_tests(selection: Selection) -> list[tuple[str, str]]:
    for block in selection.blocks:
        if block not in BENCHES:
            raise UsageError(f"unknown block {block!r}; BLOCK is one of {', '.join(BENCHES)}")
    blocks = dict.fromkeys(selection.blocks or BENCHES)
    known = [(block, test) for block in blocks for test in BENCHES[block].tests()]
    chosen = set()
    for pattern in selection.tests or ["*"]:
        matches = {
            (block, test)
            for block, test in known
            if fnmatch.fnmatchcase(test, pattern) or fnmatch.fnmatchcase(f"{block}.{test}", pattern)
        }
        if not matches:
            names = ", ".join(sorted({test for _, test in known}))
            raise UsageError(f"no test matches {pattern!r}; TEST is one of {names}")
        chosen |= matches
    return [each for each in known if each in chosen]


def regress(selection: Selection, settings: Settings) -> list[Result]:
    """Prints progress and a summary, and writes results.xml."""
    small = simulator_named(settings.sim).name == "icarus"
    jobs = [
        Job(block, test, seed, selection.config, small)
        for seed in range(selection.seed, selection.seed + selection.seeds)
        for block, test in chosen_tests(selection)
    ]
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
    results.sort(key=lambda result: order[id(result.job)])
    paths.write_text(xml, junit.document(results, settings))
    console.summary(results, settings, progress.seconds)
    return results
