"""The programs: pinned ones from conda-forge or, with NPU_DV_TOOLS=system, those on PATH."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from npu_dv.kit.core.cocotb_variables import HANDED_ON
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.sim import conda

PACKAGES = ("verilator=5.052", "iverilog=13", "ccache", "lz4-c", "zlib")
# Settings of a surrounding make or cocotb run, which must not steer ours
_FOREIGN = re.compile(
    r"COCOTB_.*|GPI_.*|PYGPI_.*|RANDOM_SEED|COVERAGE|TESTCASE|MODULE|TOPLEVEL.*|"
    r"MAKEFLAGS|MFLAGS|MAKELEVEL|MAKEOVERRIDES|OPT|OPT_.*|OBJCACHE"
)
_FOREIGN_TO_PINNED = re.compile(r"VERILATOR_.*|(C|CXX|CPP|LD)FLAGS|PERL5LIB|PYTHONHOME")


@dataclass(frozen=True)
class Toolchain:
    prefix: Path | None  # None for the system's tools

    def environment(self) -> dict[str, str]:
        kept = {name: text for name, text in os.environ.items() if not _FOREIGN.fullmatch(name)}
        kept |= {name: os.environ[name] for name in HANDED_ON if name in os.environ}
        if self.prefix is None:
            return kept
        kept = {name: text for name, text in kept.items() if not _FOREIGN_TO_PINNED.fullmatch(name)}
        return kept | {"PATH": f"{self.prefix / 'bin'}{os.pathsep}{kept.get('PATH', os.defpath)}"}

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.environment().get("PATH"))


def uses_system_tools() -> bool:
    choice = os.environ.get("NPU_DV_TOOLS") or "pinned"
    if choice not in ("pinned", "system"):
        raise UsageError(f"NPU_DV_TOOLS is {choice!r}; set it to system or pinned, or unset it")
    return choice == "system"


def toolchain() -> Toolchain:
    """Fetches the pinned tools on first use."""
    return Toolchain(None if uses_system_tools() else conda.install(PACKAGES))
