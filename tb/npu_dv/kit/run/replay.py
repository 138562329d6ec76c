"""Replaying and shrinking, from outside the simulator."""

from dataclasses import replace

from npu_dv.kit.bench.job import Job
from npu_dv.kit.check.explain import EXPLAINS
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.run.follow_up import follow_up
from npu_dv.kit.run.runner import Result, Runner

SHRUNK = "shrunk"


def replay(job: Job, runner: Runner, *, trace: bool = True, save: bool = False) -> Result:
    results = list(runner.run([job]))
    return (follow_up(results, runner, save=save) if trace else results)[0]


def shrink(failed: Result, runner: Runner) -> Result:
    """The small case is run again by itself, traced and saved."""
    assert failed.failure is not None
    (search,) = runner.run([replace(failed.job, shrink=failed.failure)])
    if search.outcome.shrunk is None:
        raise ToolError(f"shrinking {failed.job.name} broke off: {search.failure}")
    name = f"{failed.job.test.removesuffix(f'.{SHRUNK}')}.{SHRUNK}"
    result = replay(
        Job.of(failed.job.ref, replace(search.outcome.shrunk, test=name)), runner, save=True
    )
    if result.failure is None or result.failure.signature != failed.failure.signature:
        raise ToolError(
            f"{failed.job.name}: the shrunk case does not fail by itself; use the original"
        )
    return replace(
        result, outcome=replace(result.outcome, failure=_wary(result.failure, failed.failure))
    )


def _wary(small: Failure, large: Failure) -> Failure:
    """On a few values, a suspect may fit by chance."""
    if any(each.startswith(EXPLAINS) for each in large.lines):
        return small
    doubt = "  but that may be chance: it did not explain the case before it was shrunk"
    lines = (n for each in small.lines for n in (each, *[doubt] * each.startswith(EXPLAINS)))
    return replace(small, lines=tuple(lines))


def case_counts(job: Job) -> dict[str, int]:
    bench, case = job.bench, job.case()
    sent = "input values" if bench.design.driven else "input beats"
    counts = dict.fromkeys(("operations", sent, "output values"), 0)
    for phase in case.phases:
        given, compared = map(sum, zip(*map(bench.sizes, phase.operations), strict=True))
        counts["operations"] += len(phase.operations)
        counts[sent] += min(given, phase.cut or given)
        counts["output values"] += compared
    return counts


def case_size(job: Job) -> str:
    counts = case_counts(job).items()
    return ", ".join(f"{count:,} {name[: -1 if count == 1 else None]}" for name, count in counts)
