"""What the claims about arithmetic came to, as the report and the console have it."""

from collections.abc import Callable, Iterable
from typing import Any

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.case import Case
from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.logic.deciding import PROVED, REFUTED
from npu_dv.kit.prove.judging import Finding
from npu_dv.kit.prove.proving import replay_jobs, replayed
from npu_dv.kit.run.note import failure_note
from npu_dv.kit.run.runner import Runner

WAIVED = "waived"
NO_REPLAY = (
    "the counterexample does not replay: no case made from it fails in simulation. The bug may "
    "still be real, and need a long history or an unknown value; or no input reaches that state"
)


def row_of(
    finding: Finding, ref: BenchRef, runner: Runner, ref_of: Callable[[Case], BenchRef]
) -> dict[str, Any]:
    """A counterexample is replayed, and leaves a saved case with its waveform."""
    row: dict[str, Any] = {"name": finding.name, "claim": finding.claim, "result": finding.result}
    row |= {"assumes": finding.assumes, "cut": finding.cut, "goals": finding.goals}
    row |= {"seconds": finding.seconds, "cached": finding.cached}
    if finding.result != REFUTED:
        return row | ({"reason": finding.reason} if finding.reason else {})
    result = replayed(replay_jobs(finding, ref, ref_of), runner)
    if result is None:
        where = f", where {finding.values}" * bool(finding.values)
        return row | {"reason": f"{finding.reason}{where}; {NO_REPLAY}", "replays": False}
    note = failure_note(result, runner.settings)
    return row | {"reason": finding.reason, "replays": True, "case": str(result.case), "note": note}


def with_waivers(row: dict[str, Any], benches: Iterable[Bench]) -> dict[str, Any]:
    """A proof that has no verdict may be waived. A bug that has been shown may not."""
    if row["result"] == PROVED or (row["result"] == REFUTED and row.get("replays", True)):
        return row
    for bench in benches:
        if row["name"] == f"{bench.name}_stream" or row["name"].startswith(f"{bench.name}."):
            own = row["name"][len(bench.name) + 1 :]
            if waiver := next((n for n in bench.waivers if n.covers("proof", own)), None):
                why = f"{waiver.reason.rstrip('.')}. It is {row['result']}: {row.get('reason', '')}"
                return row | {"result": WAIVED, "reason": why.removesuffix(": ")}
    return row
