"""Where simulators run. On a farm, each worker is such a place of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from npu_dv.failure import Failure
from npu_dv.sim.build import Build, Builder, Recipe, Stop
from npu_dv.sim.embedding import embedding_environment
from npu_dv.sim.launch import Launch, simulate
from npu_dv.sim.servers import Servers
from npu_dv.sim.toolchain import simulator_named, toolchain


@dataclass(frozen=True)
class Errand:
    """One simulator's run. Its job is a file in the folder that comes with it."""

    recipe: Recipe
    seed: int
    timeout: float
    plusargs: tuple[str, ...] = ()


class Place(Protocol):
    slots: int  # simulators that can run at once
    threads: int  # errands to have under way at once

    def build(self, recipe: Recipe) -> object:
        """As far as that can be done ahead of the first errand."""

    def run(self, errand: Errand, folder: Path, stop: Stop) -> Failure | None:
        """Leaves the simulator's files in the folder."""

    def rest(self) -> None:
        """Until the next errand no simulator stays, and any source may change."""


class ThisMachine:
    def __init__(
        self, sim: str, jobs: int, stop: Stop, on_build: Callable[[str], None] = lambda _: None
    ) -> None:
        self.slots = self.threads = jobs
        self._builder, self._on_build = Builder(simulator_named(sim), toolchain(), stop), on_build
        self._servers = Servers(jobs)
        self._builds: dict[int, tuple[Recipe, Build]] = {}
        embedding_environment()  # may fetch, which must not happen in many threads at once

    def build(self, recipe: Recipe) -> Build:
        build = self._builder.build(recipe, self._on_build)
        self._builds[id(recipe)] = recipe, build
        return build

    def run(self, errand: Errand, folder: Path, stop: Stop) -> Failure | None:
        built = self._builds.get(id(errand.recipe))
        build = built[1] if built else self.build(errand.recipe)
        launch = Launch(build, folder, errand.seed, errand.timeout, plusargs=errand.plusargs)
        return simulate(launch, stop, self._servers)

    def rest(self) -> None:
        self._servers.close()
        self._builds.clear()
