"""What npu-dv needs to know of a simulator. Each file in simulators/ has one subclass."""

import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.core.room import require_room
from npu_dv.kit.ports.design import VERILOG
from npu_dv.kit.sim.spec import BuildSpec
from npu_dv.kit.sim.toolchain import Toolchain, toolchain

FOLDER = "@folder@"  # in a recipe's commands, the path of the build's own folder


@dataclass(frozen=True)
class Recipe:
    """A build as data. All of it goes into the cache's key, with the text of every source."""

    files: Mapping[str, str | bytes]  # to write into the build's folder
    commands: Sequence[Sequence[str]]  # to run there
    products: Sequence[str] = ()  # patterns of what to keep; by default everything
    links: Mapping[str, Path] = field(default_factory=dict)
    shared: Sequence[Path] = ()  # other folders of the cache that the commands use
    environment: Mapping[str, str] = field(default_factory=dict)
    # One process may wait at time zero, in no job's folder, and fork for each job.
    served: bool = False


class Simulator(ABC):
    name: ClassVar[str]  # as SIM gives it
    program: ClassVar[str]
    version_flags: ClassVar[tuple[str, ...]]
    oldest: ClassVar[str] = "0.0"
    how_to_get: ClassVar[str]
    language: ClassVar[str] = VERILOG
    rank: ClassVar[int] = 100  # the lowest of a language is its default
    fetched: ClassVar[bool] = False  # it is one of the pinned tools
    tested: ClassVar[bool] = False
    bulk: ClassVar[bool] = True  # else every test goes a beat at a time
    steps_host: ClassVar[bool] = False  # by DPI; else Python does, a cycle at a time
    slow: ClassVar[bool] = False  # it gets the tests' small forms
    forks: ClassVar[bool] = False  # a copy of its process can go on simulating
    measures_coverage: ClassVar[bool] = False
    waves_suffix: ClassVar[str] = ".fst"
    other_waves: ClassVar[tuple[str, ...]] = ()  # files to keep beside that trace
    environment: ClassVar[Mapping[str, str]] = {}  # of a simulation
    # In its log: an error of the RTL's; its time, in ps unless a unit follows; a missing data file
    error: ClassVar[str]
    error_time: ClassVar[str]
    missing_file: ClassVar[str]

    @abstractmethod
    def recipe(self, spec: BuildSpec, tools: Toolchain) -> Recipe:
        """Raises UsageError for a design that it cannot take."""

    @abstractmethod
    def command(
        self, built: Path, spec: BuildSpec, seed: int, plusargs: Sequence[str]
    ) -> list[str]:
        """Simulates, with cocotb loaded, what was built in that folder."""

    def files_read(self, built: Path) -> Iterable[Path]:
        """By the build, where the compiler tells. Plain includes are known without it."""
        return ()

    def prepare(self, built: Path, folder: Path) -> None:  # noqa: B027 - few need it
        """Puts what a simulation needs into its job's folder."""

    def blames_rtl(self, command: Sequence[str], printed: str) -> bool:
        """For a step of the build that failed. If not, the machine is at fault."""
        return True

    def legible(self, printed: str) -> str:
        """With the user's own paths."""
        return printed

    def toolchain(self) -> Toolchain:
        return toolchain() if self.fetched else Toolchain(None)

    def version(self, tools: Toolchain) -> str:
        """Raises ToolError if it is missing or too old."""
        program = tools.which(self.program)
        if program is None:
            raise ToolError(f"{self.program} is not on PATH; {self.how_to_get}")
        printed = subprocess.run(
            [program, *self.version_flags],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=tools.environment(),
        ).stdout
        found = re.search(r".*?((\d+)\.(\d+)).*", printed)
        if found is None:
            require_room(Path(tools.environment().get("TMPDIR") or "/tmp"))  # Icarus writes there
            raise ToolError(f"{program} does not tell its version; {self.how_to_get}")
        if (int(found[2]), int(found[3])) < tuple(map(int, self.oldest.split("."))):
            raise ToolError(f"{program} is version {found[1]}, which is too old; {self.how_to_get}")
        return found[0].strip()
