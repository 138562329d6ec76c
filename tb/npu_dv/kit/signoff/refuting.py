"""Tries a design's claims about its arithmetic on the mutants that simulation has missed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.logic.deciding import PROVED, REFUTED
from npu_dv.kit.ports.instance import SELECTOR, SELECTOR_BITS
from npu_dv.kit.prove.claim import Claim
from npu_dv.kit.prove.judging import Finding
from npu_dv.kit.prove.proving import Proving, replay_jobs
from npu_dv.kit.signoff.mutants import BASE, Mutant
from npu_dv.kit.signoff.trials import Trials
from npu_dv.kit.sim.data_files import work_folder

SECONDS = 20  # of CPU, for a claim on a mutant: a counterexample comes soon, if at all


@dataclass(frozen=True)
class Refutation:
    claim: str
    replayed: bool  # its case fails on the mutant, and passes without it


class Refuter:
    def __init__(
        self, ref: BenchRef, trials: Trials, finder: str, folder: Path, mutants: Sequence[Mutant]
    ) -> None:
        self._trials, own = trials, work_folder(folder / "claims", trials.target.data)
        (own / BASE).write_bytes((folder / BASE).read_bytes())
        steps = (f"{n.command} -ctrl {SELECTOR} {SELECTOR_BITS} {n.number}" for n in mutants)
        self._proving = Proving(
            ref,
            trials.target,
            finder,
            own,
            trials.runner.settings.rtl,
            (f"read_rtlil {BASE}", *steps),
        )
        self.unclaimed = self._proving.unclaimed
        self._holding: dict[str, bool] = {}

    def finding(self, mutant: Mutant) -> Finding | None:
        """The first that refutes it. From any thread."""
        for claim in () if mutant.on_clock else self._proving.claims:
            finding = self._proving.prove(claim, mutant.number, min(SECONDS, claim.seconds))
            if finding.result == REFUTED:
                return finding
        return None

    def confirmed(self, mutant: Mutant, finding: Finding) -> Refutation | None:
        """A finding counts only if the design itself passes that case, or keeps that claim."""
        for job in replay_jobs(finding, self._proving.ref):
            for _, killed in self._trials.play([replace(job, mutants=(mutant.number,))]):
                if str(mutant.number) in killed:
                    return Refutation(finding.name, replayed=True)
        claim = next(each for each in self._proving.claims if each.name == finding.name)
        return Refutation(claim.name, replayed=False) if self._holds(claim) else None

    def _holds(self, claim: Claim) -> bool:
        if claim.name not in self._holding:
            self._holding[claim.name] = self._proving.prove(claim).result == PROVED
        return self._holding[claim.name]
