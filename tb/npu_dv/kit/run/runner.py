"""Builds and runs jobs in parallel. This is the only place that gives a verdict."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from npu_dv.kit.bench.case import BULK
from npu_dv.kit.bench.job import JOB_FILE, MESSAGES, OUTCOME_FILE, PROGRESS_FILE, Job, Outcome
from npu_dv.kit.check.scoreboard import NOTHING_COMPARED
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.core.failure import Failure, earlier
from npu_dv.kit.debug.recorders import TRANSACTIONS_FILE
from npu_dv.kit.debug.view import write_view
from npu_dv.kit.ports.harness import PROBES
from npu_dv.kit.sim.build import Build, BuildSpec
from npu_dv.kit.sim.executors import Executor, LocalExecutor, SimRequest
from npu_dv.kit.sim.launch import LOG_FILE, RTL_ERROR, TOOL_FAILED, WAVES_FILE
from npu_dv.kit.sim.toolchain import simulator_named
from npu_dv.npu import rtl

BUILDS_AT_ONCE = 4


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
    scheduler: str | None = None


@dataclass(frozen=True)
class Result:
    job: Job
    outcome: Outcome
    seconds: float
    log: Path | None = None
    waves: Path | None = None
    transactions: Path | None = None
    case: Path | None = None
    code_coverage: str = ""  # Verilator's coverage.dat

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


def _executor(
    settings: Settings, stop: threading.Event, on_build: Callable[[str], None]
) -> Executor:
    if settings.scheduler is None:
        return LocalExecutor(settings.sim, settings.jobs, stop, on_build)
    try:
        from npu_dv.kit.sim.farm import Farm
    except ImportError as error:
        raise UsageError(
            "SCHEDULER needs Dask; run `make setup EXTRAS=farm` in a checkout, or else "
            "`pip install 'npu-dv[farm]'`"
        ) from error
    return Farm(settings.scheduler, settings.sim)


class _Watch:
    """A signal to stop that, each time it is asked, also passes on how far its job has got."""

    def __init__(
        self, stop: threading.Event, file: Path, advance: Callable[[int], None] | None
    ) -> None:
        self._stop, self._file, self._advance, self._told = stop, file, advance, 0

    def wait(self, timeout: float) -> bool:
        self.look()
        return self._stop.wait(timeout)

    def look(self) -> None:
        if self._advance and self._file.exists():
            done = self._file.stat().st_size
            self._advance(done - self._told)
            self._told = done


class Runner:
    def __init__(
        self,
        settings: Settings,
        on_build: Callable[[str], None] = lambda _: None,
        adapt: Callable[[BuildSpec], BuildSpec] = lambda spec: spec,
    ) -> None:
        self.settings = settings
        simulator_named(settings.sim)
        self._replacements = rtl.replacement_files(settings.rtl)
        self._adapt = adapt
        self._stop = threading.Event()
        self.executor = _executor(settings, self._stop, on_build)

    def run(
        self, jobs: Sequence[Job], advance: Callable[[int], None] | None = None
    ) -> Iterator[Result]:
        """Yields one result for each job, as they finish. `advance` hears of inferences sooner.

        A job waits only for its own build.
        """
        waves = self.settings.waves and not any(job.shrink for job in jobs)
        kinds = {job.build_kind: job for job in jobs}
        specs = {kind: self.spec(job, waves) for kind, job in kinds.items()}
        self.require_replacements_used(list(specs.values()))
        finished: SimpleQueue[Future[Any]] = SimpleQueue()
        workers = ThreadPoolExecutor(self.executor.threads)

        def start(kind: tuple[object, ...]) -> None:
            self.executor.build(specs[kind])
            for job in (each for each in jobs if each.build_kind == kind):
                running = workers.submit(self._run, job, specs[kind], advance)
                running.add_done_callback(finished.put)

        # Verilator has one thread, so builds overlap; more at once would only fill the memory.
        builders = ThreadPoolExecutor(min(BUILDS_AT_ONCE, self.executor.slots))
        with self.stopping_on_error(builders, workers):
            for kind in specs:
                builders.submit(start, kind).add_done_callback(finished.put)
            for _ in range(len(specs) + len(jobs)):
                if result := finished.get().result():
                    yield result

    @contextmanager
    def stopping_on_error(self, *pools: ThreadPoolExecutor) -> Iterator[None]:
        """However the block ends, Ctrl-C included, no simulator is left running."""
        self._stop.clear()
        try:
            yield
        finally:
            self._stop.set()
            for pool in pools:
                pool.shutdown(cancel_futures=True)
            self.executor.rest()
            self._stop.clear()

    def trace(self, job: Job, first: int, last: int) -> Path | None:
        """Runs a job again, as far as cycle `last`, for its waveform alone."""
        with self._folder_for(job) as folder:
            self._rerun(job, folder, f"+waves_from={first}", f"+waves_until={last}")
            return self._keep(folder / WAVES_FILE, "waves", f"{job.stem}.fst")

    def last_cycle(self, job: Job) -> int:
        """Runs a job again to see how far it gets."""
        with self._folder_for(job) as folder:
            self._rerun(job, folder, "+count_cycles")
            return (folder / "cycles").stat().st_size if (folder / "cycles").exists() else 0

    def _rerun(self, job: Job, folder: Path, *plusargs: str) -> None:
        request = SimRequest(self.spec(job, waves=True), job.seed, self.settings.timeout, plusargs)
        self.executor.run(request, folder, self._stop)

    def build(self, spec: BuildSpec) -> Build:
        """On this machine."""
        return LocalExecutor(self.settings.sim, 0, self._stop).build(spec)

    def spec(self, job: Job, waves: bool) -> BuildSpec:
        design, bulk = job.bench().design, job.transport == BULK
        if job.design is None:
            folders = tuple(sorted({path.parent for path in self._replacements.values()}))
            sources = rtl.sources_of(design.top, self._replacements)
            design = replace(design, sources=sources, include_folders=folders)
        if rtl.renames_instances(self._replacements):
            design = replace(design, inner_streams=())
        profile = (
            bulk
            and bool(design.inner_streams)
            and rtl.keeps_names(self._replacements, PROBES.values())
        )
        foreign = job.design is not None or design.top in self._replacements
        return self._adapt(
            BuildSpec(
                design,
                bulk,
                waves,
                check_ports=foreign,
                level=2 if bulk and not waves else 0,
                profile=profile,
            )
        )

    def require_replacements_used(self, specs: list[BuildSpec]) -> None:
        used = {source for spec in specs for source in spec.design.sources}
        if specs and self._replacements and used.isdisjoint(self._replacements.values()):
            tops = ", ".join(sorted({spec.design.top for spec in specs}))
            raise UsageError(
                f"{self.settings.rtl}: no file there is part of {tops}, so nothing of yours would "
                "be tested; choose the BLOCK that uses them"
            )

    def _run(self, job: Job, spec: BuildSpec, advance: Callable[[int], None] | None) -> Result:
        started, stem = time.monotonic(), job.stem
        with self._folder_for(job) as folder:
            plusargs = ("+waves_from=0",) if spec.waves else ()
            request = SimRequest(spec, job.seed, self.settings.timeout, plusargs)
            watch = _Watch(self._stop, folder / PROGRESS_FILE, advance)
            try:
                outcome = verdict(self.executor.run(request, folder, watch), folder)
                watch.look()
            except InterruptedError:
                if waves := self._keep(folder / WAVES_FILE, "waves", f"{stem}.fst"):
                    write_view(waves, spec.design, None)
                raise
            waves = self._keep(folder / WAVES_FILE, "waves", f"{stem}.fst")
            packets = self._keep(folder / TRANSACTIONS_FILE, "waves", f"{stem}.packets.txt")
            log = (
                self._keep(folder / LOG_FILE, "failures", f"{stem}.log")
                if outcome.failure
                else None
            )
            counted = folder / "coverage.dat"
            points = counted.read_text(errors="replace") if counted.exists() else ""
        return Result(job, outcome, time.monotonic() - started, log, waves, packets, None, points)

    @contextmanager
    def _folder_for(self, job: Job) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
            MESSAGES.save(Path(name) / JOB_FILE, job)
            yield Path(name)

    def _keep(self, file: Path, folder: str, name: str) -> Path | None:
        if not file.exists():
            return None
        with paths.written_whole(self.settings.output / folder / name) as scratch:
            shutil.copyfile(file, scratch)
        return self.settings.output / folder / name


def verdict(ending: Failure | None, folder: Path) -> Outcome:
    """Joins how the process ended with what the test says of itself. A pass needs both."""
    if not (folder / OUTCOME_FILE).exists():
        return Outcome(failure=ending or Failure(TOOL_FAILED, ("the test left no outcome",)))
    outcome: Outcome = MESSAGES.load(folder / OUTCOME_FILE)
    if ending and ending.kind == RTL_ERROR:
        return replace(outcome, failure=earlier(ending, outcome.failure))
    nothing = None if outcome.compared or outcome.shrunk or outcome.tried else NOTHING_COMPARED
    return replace(outcome, failure=outcome.failure or ending or nothing)
