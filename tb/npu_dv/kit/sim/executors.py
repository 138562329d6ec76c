"""Where simulators run. On a farm, each worker has an executor of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.sim.build import Build, Builder
from npu_dv.kit.sim.embedding import embedding_environment
from npu_dv.kit.sim.launch import Launch, simulate
from npu_dv.kit.sim.servers import Servers
from npu_dv.kit.sim.simulators import simulator_named
from npu_dv.kit.sim.slots import Slots, Stop
from npu_dv.kit.sim.spec import BuildSpec


@dataclass(frozen=True)
class SimRequest:
    """One simulator's run. Its job is a file in the folder that comes with it."""

    spec: BuildSpec
    seed: int
    timeout: float
    plusargs: tuple[str, ...] = ()
    bench: str | Path = ""
    bench_files: tuple[Path, ...] = ()


class Executor(Protocol):
    slots: int  # simulators that can run at once
    threads: int  # requests to have under way at once

    def build(self, spec: BuildSpec) -> object:
        """As far as that can be done ahead of the first request."""

    def run(self, request: SimRequest, folder: Path, stop: Stop) -> Failure | None:
        """Leaves the simulator's files in the folder."""

    def rest(self) -> None:
        """Until the next request no simulator stays, and any source may change."""


class LocalExecutor:
    def __init__(
        self, sim: str, jobs: int, stop: Stop, on_build: Callable[[str], None] = lambda _: None
    ) -> None:
        self.slots = self.threads = jobs
        self._builder = Builder(simulator_named(sim), stop, Slots(max(1, jobs)))
        self._on_build = on_build
        self._servers = Servers(jobs)
        self._builds: dict[int, tuple[BuildSpec, Build]] = {}
        embedding_environment()  # may fetch, which must not happen in many threads at once

    def build(self, spec: BuildSpec) -> Build:
        build = self._builder.build(spec, self._on_build)
        self._builds[id(spec)] = spec, build
        return build

    def run(self, request: SimRequest, folder: Path, stop: Stop) -> Failure | None:
        built = self._builds.get(id(request.spec))
        build = built[1] if built else self.build(request.spec)
        launch = Launch(
            build,
            folder,
            request.seed,
            request.timeout,
            bench=request.bench,
            plusargs=request.plusargs,
        )
        with self._builder.slots.one(stop):
            return simulate(launch, stop, self._servers)

    def rest(self) -> None:
        self._servers.close()
        self._builds.clear()
        self._builder.slots = Slots(max(1, self.slots))  # a make that was killed kept its tokens
