"""Tries a design's claims about its arithmetic on the mutants that simulation has missed."""

import threading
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

SECONDS = 12  # of CPU, for a claim on a mutant: a counterexample comes soon, if at all


@dataclass(frozen=True)
class Refutation:
    claim: str
    replayed: bool  # its case fails on the mutant, and passes without it


class Refuter:
    def __init__(
        self, ref: BenchRef, trials: Trials, finder: str, folder: Path, mutants: Sequence[Mutant]
    ) -> None:
        self._ref, self._trials, self._replaying = ref, trials, threading.Lock()

        def proving(name: str, planted: Sequence[Mutant]) -> Proving:
            own = work_folder(folder / name, trials.target.data)
            (own / BASE).write_bytes((folder / BASE).read_bytes())
            steps = [f"{n.command} -ctrl {SELECTOR} {SELECTOR_BITS} {n.number}" for n in planted]
            rtl = trials.runner.settings.rtl
            return Proving(ref, trials.target, finder, own, rtl, (f"read_rtlil {BASE}", *steps))

        # Even while it is off, a fault behind a register keeps a claim from preloading that.
        shared = proving("claims", [each for each in mutants if not each.on_state])
        self._provings = {
            each: proving(f"claims_{each.number}", [each]) if each.on_state else shared
            for each in mutants
        }
        self.unclaimed = shared.unclaimed
        self._holding: dict[tuple[Proving, str], bool] = {}

    def refutation(self, mutant: Mutant) -> Refutation | None:
        """From any thread. A claim counts only if the design passes its case, or keeps it."""
        proving = self._provings[mutant]
        for claim in () if mutant.on_clock else proving.claims:
            finding = proving.prove(claim, mutant.number, min(SECONDS, claim.seconds))
            if finding.result == REFUTED:
                with self._replaying:
                    if (replayed := self._replays(mutant, finding)) or self._holds(proving, claim):
                        return Refutation(claim.name, replayed)
        return None

    def _replays(self, mutant: Mutant, finding: Finding) -> bool:
        jobs = (replace(each, mutants=(mutant.number,)) for each in replay_jobs(finding, self._ref))
        return any(
            str(mutant.number) in killed for n in jobs for _, killed in self._trials.play([n])
        )

    def _holds(self, proving: Proving, claim: Claim) -> bool:
        if (key := (proving, claim.name)) not in self._holding:
            self._holding[key] = proving.prove(claim).result == PROVED
        return self._holding[key]
