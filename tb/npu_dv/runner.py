"""Builds and runs jobs in parallel. This is the only place that gives a verdict."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path

from npu_dv import paths, rtl
from npu_dv.case import BULK
from npu_dv.errors import UsageError
from npu_dv.failure import Failure
from npu_dv.job import JOB_FILE, MESSAGES, OUTCOME_FILE, Job, Outcome
from npu_dv.scoreboard import NOTHING_COMPARED
from npu_dv.sim.build import Build, Builder, Recipe
from npu_dv.sim.embedding import embedding_environment
from npu_dv.sim.launch import LOG_FILE, RTL_ERROR, TOOL_FAILED, WAVES_FILE, Launch, simulate
from npu_dv.sim.toolchain import simulator_named, toolchain


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class Settings:
    sim: str = "verilator"
    rtl: Path | None = None
    waves: bool = False
    jobs: int = field(default_factory=available_cores)
    timeout: float = 60.0  # seconds in which a simulator must advance
    output: Path = paths.DEFAULT_OUTPUT


@dataclass(frozen=True)
class Result:
    job: Job
    outcome: Outcome
    seconds: float
    log: Path | None = None
    waves: Path | None = None

    @property
    def failure(self) -> Failure | None:
        return self.outcome.failure

    @property
    def passed(self) -> bool:
        return self.failure is None


def exit_status(results: Sequence[Result]) -> int:
    kinds = {result.failure.kind for result in results if result.failure}
    if kinds - {TOOL_FAILED} or not results:
        return 1
    return 3 if kinds else 0


class Runner:
    def __init__(
        self, settings: Settings, on_build: Callable[[str], None] = lambda _: None
    ) -> None:
        self.settings = settings
        simulator = simulator_named(settings.sim)
        self._replacements = rtl.replacement_files(settings.rtl)
        self._builder = Builder(simulator, toolchain())
        self._on_build = on_build
        self._stop = threading.Event()
        embedding_environment()  # may fetch, which must not happen in many threads at once

    def run(self, jobs: Sequence[Job]) -> Iterator[Result]:
        """Yields one result for each job, as they finish."""
        kinds = {(job.block, job.config, job.transport == BULK): job for job in jobs}
        recipes = {kind: self.recipe(job, self.settings.waves) for kind, job in kinds.items()}
        self._require_replacements_used(list(recipes.values()))
        builds = {kind: self.build(recipe) for kind, recipe in recipes.items()}

        pool = ThreadPoolExecutor(self.settings.jobs)
        self._stop.clear()
        try:
            futures = [
                pool.submit(self._run, job, builds[job.block, job.config, job.transport == BULK])
                for job in jobs
            ]
            for future in as_completed(futures):
                yield future.result()
        finally:
            self._stop.set()
            pool.shutdown(cancel_futures=True)

    def build(self, recipe: Recipe) -> Build:
        return self._builder.build(recipe, self._on_build)

    def recipe(self, job: Job, waves: bool) -> Recipe:
        design = job.bench().design
        folders = tuple(sorted({path.parent for path in self._replacements.values()}))
        design = replace(
            design, sources=rtl.sources_of(design.top, self._replacements), include_folders=folders
        )
        if rtl.renames_instances(self._replacements):
            design = replace(design, inner_streams=())
        bulk = job.transport == BULK
        return Recipe(design, bulk, waves, optimize=bulk)

    def _require_replacements_used(self, recipes: list[Recipe]) -> None:
        used = {source for recipe in recipes for source in recipe.design.sources}
        if self._replacements and used.isdisjoint(self._replacements.values()):
            tops = ", ".join(sorted({recipe.design.top for recipe in recipes}))
            raise UsageError(
                f"{self.settings.rtl}: no file there is part of {tops}, so nothing of yours would "
                "be tested; choose the BLOCK that uses them"
            )

    def _run(self, job: Job, build: Build) -> Result:
        started, stem = time.monotonic(), f"{job.name}-{job.seed}"
        with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
            folder = Path(name)
            MESSAGES.save(folder / JOB_FILE, job)
            waves_from = 0 if self.settings.waves else None
            launch = Launch(build, folder, job.seed, self.settings.timeout, waves_from=waves_from)
            try:
                outcome = verdict(simulate(launch, self._stop), folder)
            finally:
                waves = self._keep(folder / WAVES_FILE, Path("waves", f"{stem}.fst"))
            kept = Path("failures", f"{stem}.log")
            log = self._keep(folder / LOG_FILE, kept) if outcome.failure else None
        return Result(job, outcome, time.monotonic() - started, log, waves)

    def _keep(self, file: Path, name: Path) -> Path | None:
        if not file.exists():
            return None
        with paths.written_whole(self.settings.output / name) as scratch:
            shutil.copyfile(file, scratch)
        return self.settings.output / name


def verdict(ending: Failure | None, folder: Path) -> Outcome:
    """Joins how the process ended with what the test says of itself. A pass needs both."""
    if not (folder / OUTCOME_FILE).exists():
        return Outcome(failure=ending or Failure(TOOL_FAILED, ("the test left no outcome",)))
    outcome: Outcome = MESSAGES.load(folder / OUTCOME_FILE)
    failure = outcome.failure or ending or (None if outcome.compared else NOTHING_COMPARED)
    if (
        ending
        and ending.kind == RTL_ERROR
        and failure
        and (ending.cycle or 0) <= (failure.cycle or 0)
    ):
        failure = ending
    return replace(outcome, failure=failure)
