"""Scores a block's tests and claims on its mutants, and keeps its place so that it can resume."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from npu_dv.kit.bench.job import Job
from npu_dv.kit.core import paths
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.run.fingerprint import edited_since
from npu_dv.kit.run.runner import Settings
from npu_dv.kit.signoff.contract import Contract
from npu_dv.kit.signoff.equivalence import Prover
from npu_dv.kit.signoff.mutants import Mutant, plant
from npu_dv.kit.signoff.trials import Trials
from npu_dv.kit.sim.data_files import work_folder

FEW = 30  # mutants, for which the tests' small forms save nothing


class BaselineError(Exception):
    """The unmutated netlist fails, so a mutant that fails would show nothing."""


class Campaign:
    def __init__(
        self,
        tests: Sequence[Job],
        settings: Settings,
        folder: Path,
        tell: Callable[[str], None],
        sources: str = "",
    ) -> None:
        """`folder` is named after the fingerprint `sources`."""
        self._sources, self._tell, self._ref = sources, tell, tests[0].ref
        self._trials, self._jobs = Trials(tests[0], settings), settings.jobs
        target = self._trials.target
        self._wiring, self._folder = target.wiring, work_folder(folder.resolve(), target.data)
        self._tests = [each for each in tests if not target.reason_to_skip(each.test)]
        self._mutants: list[Mutant] = []
        self._state: dict[str, Any] = paths.read_report(self._folder / "state.json") or {
            "version": 1,
            "tried": {},  # test -> mutants
            "killed": {},  # mutant -> test
            "equivalent": {},
            "refuted": {},  # mutant -> how, or None
            "unclaimed": "",
        }

    def run(
        self,
        yosys: Yosys,
        count: int,
        seed: int,
        contract: Contract | None = None,
        finder: str = "",
    ) -> dict[str, Any]:
        """`finder` names the function that gives a bench's claims, as module:function."""
        self._mutants = plant(yosys, self._wiring, self._folder, count, seed, self._trials.spared)
        if not (self._state["equivalent"] or self._state["refuted"]):
            small = [replace(n, small=True) for n in self._tests if not (n.small or n.given)]
            self._simulate(yosys, small, until=FEW)
        self._simulate(yosys, self._tests)
        if unjudged := self._awaiting("equivalent"):
            self._prove_equivalent(yosys, unjudged, contract)
        if finder and (unrefuted := self._awaiting("refuted")):
            self._refute(yosys, unrefuted, finder)
        return self._figures()

    @property
    def _alive(self) -> list[Mutant]:
        return [each for each in self._mutants if str(each.number) not in self._state["killed"]]

    def _awaiting(self, verdict: str) -> list[Mutant]:
        left = (each for each in self._alive if not self._state["equivalent"].get(str(each.number)))
        return [each for each in left if str(each.number) not in self._state[verdict]]

    def _simulate(self, yosys: Yosys, tests: Sequence[Job], until: int = -1) -> None:
        """The first test kills most mutants, each by itself. Later ones try them together."""
        waiting, slots, is_built = list(tests), self._trials.runner.executor.slots, False
        while waiting and len(alive := self._alive) > until:
            jobs: list[Job] = []
            together = bool(self._state["killed"])
            while waiting and len(jobs) < (2 * slots - 1 if together else 1):
                tried = self._state["tried"].get(self._key(test := waiting.pop(0)))
                numbers = [n.number for n in alive if n.number not in (tried or ())]
                if numbers or tried is None:
                    jobs += self._trials.shared_out(test, numbers, together=together)
            if jobs:
                if not is_built:
                    self._trials.build(yosys, self._folder, alive or self._mutants[:1])
                is_built = True
                self._play(jobs)
                names = ", ".join(dict.fromkeys(n.name + " (small)" * (until > 0) for n in jobs))
                self._tell(f"{names}: {len(self._alive)} of {len(self._mutants)} left")

    def _key(self, job: Job) -> str:
        return job.stem + " small" * job.small

    def _play(self, jobs: Sequence[Job]) -> None:
        own = {self._key(each) for each in self._tests}
        for job, killed in self._trials.play(jobs):
            if "0" in killed and self._key(job) in own:
                raise BaselineError(f"{job.name} fails on the unmutated netlist: {killed['0']}")
            self._state["killed"] |= {each: job.test for each in killed if each != "0"}
            self._state["tried"].setdefault(self._key(job), []).extend(job.mutants)
            self._save()

    def _prove_equivalent(
        self, yosys: Yosys, mutants: Sequence[Mutant], contract: Contract | None
    ) -> None:
        prover = Prover(yosys, self._wiring, self._folder, mutants, contract, self._trials.spared)
        if prover.obstacle:
            self._tell(f"no survivor can be proved equivalent: {prover.obstacle}")
        with ThreadPoolExecutor(self._jobs) as pool:
            verdicts = pool.map(prover.is_equivalent, mutants)
            for mutant, verdict in zip(mutants, verdicts, strict=True):
                self._state["equivalent"][str(mutant.number)] = verdict
                self._save()

    def _refute(self, yosys: Yosys, mutants: Sequence[Mutant], finder: str) -> None:
        from npu_dv.kit.signoff.refuting import Refuter  # here, as it loads the solver

        refuter = Refuter(self._ref, self._trials, finder, self._folder, mutants)
        self._state["unclaimed"] = refuter.unclaimed
        self._trials.build(yosys, self._folder, self._alive)
        with ThreadPoolExecutor(self._jobs) as pool:
            for mutant, how in zip(mutants, pool.map(refuter.refutation, mutants), strict=True):
                self._state["refuted"][str(mutant.number)] = how and asdict(how)
                self._save()

    def _save(self) -> None:
        if not edited_since(self._sources):  # or the verdicts may be of another text
            paths.write_text(self._folder / "state.json", json.dumps(self._state))

    def _figures(self) -> dict[str, Any]:
        survivors, equivalent, refuted = [], [], []
        for each in sorted(self._alive, key=lambda mutant: (mutant.place, mutant.change)):
            if self._state["equivalent"][str(each.number)]:
                equivalent.append((each.place, each.change))
            elif how := self._state["refuted"].get(str(each.number)):
                refuted.append({"place": each.place, "change": each.change, **how})
            else:
                survivors.append((each.place, each.change))
        killed = len(self._mutants) - len(survivors) - len(equivalent)
        return {
            "mutants": len(self._mutants),
            "killed": killed,
            "score": killed / max(1, killed + len(survivors)),
            "survivors": survivors,
            "equivalent": equivalent,
            "refuted": refuted,  # those of the killed that only a proof found
            "unclaimed": self._state["unclaimed"],
        }
