"""Runs the regression under code coverage, then aims further cases at the bins still empty."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.tests import BULK
from npu_dv.kit.bench.waiver import Waiver
from npu_dv.kit.check.bins import scored
from npu_dv.kit.run import bin_store
from npu_dv.kit.run.runner import Result, Runner, Settings
from npu_dv.kit.signoff.code_coverage import CodeCoverage
from npu_dv.kit.signoff.testplan import load_plan
from npu_dv.kit.sim.spec import BuildSpec


@dataclass
class Closure:
    hits: Counter[str] = field(default_factory=Counter)
    code: CodeCoverage = field(default_factory=CodeCoverage)
    failed: list[Result] = field(default_factory=list)
    rounds: int = 0
    waivers: Mapping[str, Sequence[Waiver]] = field(default_factory=dict)  # by bench

    @property
    def empty_bins(self) -> list[str]:
        return sorted(
            name
            for name, count in scored(self.hits).items()
            if not count and not self.waiver_of(name)
        )

    def waiver_of(self, name: str) -> Waiver | None:
        block, _, rest = name.partition(".")
        return next((each for each in self.waivers[block] if each.covers("bin", rest)), None)


def _with_coverage(spec: BuildSpec) -> BuildSpec:
    return replace(spec, coverage=True, level=1)


def close(
    jobs: Sequence[Job], settings: Settings, budget: float, tell: Callable[[str], None]
) -> Closure:
    """`budget` is the seconds that may go to the aimed rounds, after the first."""
    refs = {job.block: job.ref for job in jobs}
    plan = load_plan(refs.values())
    closure = Closure(
        waivers={
            name: [each for each in ref.bench.waivers if each.covered_by not in refs]
            for name, ref in refs.items()
        }
    )
    runner = Runner(settings, lambda name: tell(f"building {name}"), _with_coverage)
    tests = {job.name: job for job in jobs if job.transport == BULK}
    pending, deadline = list(tests.values()), None
    while pending:
        for result in runner.run(pending):
            closure.hits.update(bin_store.merged([result]))
            probes = [each.source.name for each in result.job.bench.design.probes]
            closure.code.add(result.code_coverage if result.passed else "", probes)
            closure.failed += [result] * bool(result.failure)
            if result.skipped:
                tell(f"skipped: {result.job.name} is not run: {result.skipped}")
                tests.pop(result.job.name, None)
        closure.rounds += 1
        empty = set(closure.empty_bins)
        tell(f"round {closure.rounds}: {len(pending)} tests, {len(empty)} bins still empty")
        deadline = deadline or time.monotonic() + budget
        if closure.failed or time.monotonic() >= deadline:
            break
        aims: dict[str, set[str]] = defaultdict(set)
        for feature in plan:
            for test in feature.tests:
                aims[f"{feature.block}.{test}"] |= empty.intersection(feature.bins)
        pending = [
            replace(job, seed=job.seed + closure.rounds, aims=tuple(sorted(aims[name])))
            for name, job in tests.items()
            if aims[name]
        ]
    return closure
