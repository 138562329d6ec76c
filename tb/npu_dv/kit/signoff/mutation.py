"""Runs a block's ordinary tests on its mutants, and keeps its place so that it can resume."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from npu_dv.kit.bench.job import Job
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.run.fingerprint import edited_since
from npu_dv.kit.run.runner import Runner, Settings
from npu_dv.kit.signoff.equivalence import Prover
from npu_dv.kit.signoff.mutants import NETLIST, Mutant, flat_name, plant
from npu_dv.kit.sim.data_files import work_folder
from npu_dv.kit.sim.spec import BuildSpec

MUTANTS_PER_JOB = 25  # the most work that an interruption can lose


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
        self._sources = sources
        # The netlist is Verilog, whatever the design's language.
        self._runner = Runner(replace(settings, sim=Settings.sim), adapt=self._on_netlist)
        target = self._runner.target(tests[0])
        self._wiring, self._spared = target.wiring, tests[0].bench.inner_designs()
        self._folder = work_folder(folder.resolve(), target.data)
        self._tests, self._tell = [n for n in tests if not target.reason_to_skip(n.test)], tell
        self._state: dict[str, Any] = paths.read_report(self._folder / "state.json") or {
            "version": 1,
            "tried": {},  # test -> mutants
            "killed": {},  # mutant -> test
            "equivalent": {},
        }

    def _on_netlist(self, spec: BuildSpec) -> BuildSpec:
        design = spec.design
        inner = [path for path in design.sources if Path(path).stem != design.top]
        sources = (*inner * bool(self._spared), self._folder / NETLIST)
        streams = tuple((flat_name(path), each) for path, each in design.inner_streams)
        design = replace(design, sources=sources, inner_streams=streams, probes=())
        return replace(spec, design=design, mutants=True, level=1)

    def run(self, yosys: Yosys, count: int, seed: int) -> dict[str, Any]:
        mutants = plant(yosys, self._wiring, self._folder, count, seed, self._spared)
        self._try([self._job(test, [0]) for test in self._tests if self._untried(test, [0])])
        for test in self._tests:
            waiting = self._untried(test, [mutant.number for mutant in self._alive(mutants)])
            shares = max(self._runner.executor.slots, -(-len(waiting) // MUTANTS_PER_JOB))
            self._try(
                [self._job(test, waiting[n::shares]) for n in range(min(shares, len(waiting)))]
            )
            self._tell(f"{test.name}: {len(self._alive(mutants))} of {len(mutants)} left")

        judged = self._state["equivalent"]
        if unjudged := [each for each in self._alive(mutants) if str(each.number) not in judged]:
            self._judge(Prover(yosys, self._wiring, self._folder, unjudged), unjudged)
        return self._figures(mutants)

    def _judge(self, prover: Prover, mutants: list[Mutant]) -> None:
        if prover.obstacle:
            self._tell(f"no survivor can be proved equivalent: {prover.obstacle}")
        with ThreadPoolExecutor(self._runner.settings.jobs) as pool:
            verdicts = pool.map(prover.is_equivalent, mutants)
            for mutant, verdict in zip(mutants, verdicts, strict=True):
                self._state["equivalent"][str(mutant.number)] = verdict
                self._save()

    def _alive(self, mutants: list[Mutant]) -> list[Mutant]:
        return [mutant for mutant in mutants if str(mutant.number) not in self._state["killed"]]

    def _untried(self, test: Job, numbers: list[int]) -> list[int]:
        return sorted(set(numbers) - set(self._state["tried"].get(test.stem, [])))

    def _job(self, test: Job, numbers: list[int]) -> Job:
        return replace(test, mutants=tuple(numbers))

    def _try(self, jobs: list[Job]) -> None:
        for result in self._runner.run(jobs):
            if result.failure:
                raise ToolError(f"{result.job.name} broke off among the mutants: {result.failure}")
            if why := result.outcome.killed.get("0"):
                raise BaselineError(f"{result.job.name} fails on the unmutated netlist: {why}")
            self._state["killed"] |= dict.fromkeys(result.outcome.killed, result.job.test)
            self._state["tried"].setdefault(result.job.stem, []).extend(result.job.mutants)
            self._save()

    def _save(self) -> None:
        if not edited_since(self._sources):  # or the verdicts may be of another text
            paths.write_text(self._folder / "state.json", json.dumps(self._state))

    def _figures(self, mutants: list[Mutant]) -> dict[str, Any]:
        alive, proved = self._alive(mutants), self._state["equivalent"]
        survivors, equivalent = (
            sorted(
                (each.place, each.change) for each in alive if proved[str(each.number)] == verdict
            )
            for verdict in (False, True)
        )
        killed = len(mutants) - len(alive)
        return {
            "mutants": len(mutants),
            "killed": killed,
            "score": killed / max(1, killed + len(survivors)),
            "survivors": survivors,
            "equivalent": equivalent,
        }
