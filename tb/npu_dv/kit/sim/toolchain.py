"""The simulators: pinned ones from conda-forge or, with NPU_DV_TOOLS=system, those on PATH."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from npu_dv.kit.core.errors import ToolError, UsageError
from npu_dv.kit.sim import conda

PACKAGES = ("verilator=5.052", "iverilog=13", "ccache", "lz4-c", "zlib")
# Settings of a surrounding make or cocotb run, which must not steer ours
_FOREIGN = re.compile(
    r"COCOTB_.*|GPI_.*|PYGPI_.*|RANDOM_SEED|COVERAGE|TESTCASE|MODULE|TOPLEVEL.*|"
    r"MAKEFLAGS|MFLAGS|MAKELEVEL|MAKEOVERRIDES|OPT|OPT_.*|OBJCACHE"
)
_FOREIGN_TO_PINNED = re.compile(r"VERILATOR_.*|(C|CXX|CPP|LD)FLAGS|PERL5LIB|PYTHONHOME")


@dataclass(frozen=True)
class Simulator:
    name: str
    program: str
    version_flag: str
    oldest: tuple[int, ...]
    oldest_text: str


SIMULATORS = {
    "verilator": Simulator("verilator", "verilator", "--version", (5, 36), "5.036"),
    "icarus": Simulator("icarus", "iverilog", "-V", (13, 0), "13.0"),
}


@dataclass(frozen=True)
class Toolchain:
    prefix: Path | None  # None for the system's tools

    def environment(self) -> dict[str, str]:
        kept = {name: text for name, text in os.environ.items() if not _FOREIGN.fullmatch(name)}
        if self.prefix is None:
            return kept
        kept = {name: text for name, text in kept.items() if not _FOREIGN_TO_PINNED.fullmatch(name)}
        return kept | {"PATH": f"{self.prefix / 'bin'}{os.pathsep}{kept.get('PATH', os.defpath)}"}

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.environment().get("PATH"))

    def version(self, simulator: Simulator) -> str:
        """Raises ToolError if the simulator is missing or too old."""
        remedy = (
            f"install {simulator.oldest_text} or later, or unset NPU_DV_TOOLS to have it fetched"
        )
        program = self.which(simulator.program)
        if program is None:
            raise ToolError(f"{simulator.program} is not on PATH; {remedy}")
        banner = subprocess.run(
            [program, simulator.version_flag],
            capture_output=True,
            text=True,
            env=self.environment(),
        ).stdout.partition("\n")[0]
        number = re.search(r"(\d+)\.(\d+)", banner)
        if number is None:
            raise ToolError(f"{program} does not tell its version; {remedy}")
        if tuple(map(int, number.groups())) < simulator.oldest:
            raise ToolError(f"{program} is version {number[0]}, which is too old; {remedy}")
        return banner.strip()


def uses_system_tools() -> bool:
    choice = os.environ.get("NPU_DV_TOOLS") or "pinned"
    if choice not in ("pinned", "system"):
        raise UsageError(f"NPU_DV_TOOLS is {choice!r}; set it to system or pinned, or unset it")
    return choice == "system"


def toolchain() -> Toolchain:
    """Fetches the pinned tools on first use."""
    return Toolchain(None if uses_system_tools() else conda.install(PACKAGES))


def simulator_named(name: str) -> Simulator:
    if name not in SIMULATORS:
        raise UsageError(f"unknown simulator {name!r}; SIM is one of {', '.join(SIMULATORS)}")
    return SIMULATORS[name]
