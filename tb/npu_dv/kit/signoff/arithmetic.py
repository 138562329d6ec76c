"""What the claims about arithmetic came to, as the report and the console have it."""

from collections.abc import Callable
from typing import Any

from npu_dv.kit.bench.case import Case
from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.logic.deciding import REFUTED
from npu_dv.kit.prove.judging import Finding
from npu_dv.kit.prove.proving import replay_jobs, replayed
from npu_dv.kit.run.note import failure_note
from npu_dv.kit.run.runner import Runner

NO_REPLAY = (
    "the counterexample does not replay: no case made from it fails in simulation. It may need a "
    "state that no input reaches, an unknown value, or an error may be rounded away"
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
        return row | {"reason": f"{finding.reason}; {NO_REPLAY}", "replays": False}
    note = failure_note(result, runner.settings)
    return row | {"reason": finding.reason, "replays": True, "case": str(result.case), "note": note}
