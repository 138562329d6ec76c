"""Runs the regression under code coverage, then aims further cases at the bins still empty."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from npu_dv.kit.bench.case import BULK
from npu_dv.kit.bench.job import Job
from npu_dv.kit.check.bins import scored
from npu_dv.kit.run import bin_store
from npu_dv.kit.run.runner import Result, Runner, Settings
from npu_dv.kit.signoff.code_coverage import CodeCoverage
from npu_dv.kit.signoff.testplan import load_plan
from npu_dv.kit.sim.build import BuildSpec


@dataclass
class Closure:
    hits: Counter[str] = field(default_factory=Counter)
    code: CodeCoverage = field(default_factory=CodeCoverage)
    failed: list[Result] = field(default_factory=list)
    rounds: int = 0

    @property
    def empty_bins(self) -> list[str]:
        return sorted(name for name, count in scored(self.hits).items() if not count)


def _with_coverage(spec: BuildSpec) -> BuildSpec:
    return replace(spec, coverage=True, level=1)


def close(
    jobs: Sequence[Job], settings: Settings, budget: float, tell: Callable[[str], None]
) -> Closure:
    """`budget` is the seconds that may go to the aimed rounds, after the first."""
    plan, closure = load_plan(), Closure()
    runner = Runner(settings, lambda name: tell(f"building {name}"), _with_coverage)
    tests = {job.name: job for job in jobs if job.transport == BULK}
    pending, deadline = list(tests.values()), None
    while pending:
        for result in runner.run(pending):
            closure.hits.update(bin_store.merged([result]))
            closure.code.add(result.code_coverage if result.passed else "")
            closure.failed += [result] * (not result.passed)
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
