"""Runs Yosys on a design."""

import json
import resource
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.sim import conda
from npu_dv.kit.sim.toolchain import Toolchain, uses_system_tools

PACKAGES = ("yosys=0.69",)
# Yosys takes any array for a memory, but one this small is registers and logic.
MAP_SMALL_ARRAYS = "memory_map t:$mem_v2 r:SIZE<=32 %i"


@dataclass(frozen=True)
class Yosys:
    tools: Toolchain

    @classmethod
    def find(cls) -> "Yosys":
        tools = Toolchain(None if uses_system_tools() else conda.install(PACKAGES))
        if tools.which("yosys") is None:
            raise ToolError("yosys is not on PATH; install 0.69, or unset NPU_DV_TOOLS to fetch it")
        return cls(tools)

    def attempt(
        self, folder: Path, command: Sequence[str], seconds: int | None = None
    ) -> tuple[bool, str]:
        """Whether a program of the suite succeeded, and what it printed.

        `seconds` are of CPU time, so that a verdict does not depend on the machine's load.
        """
        with subprocess.Popen(
            command,
            cwd=folder,
            env=self.tools.environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            try:
                if seconds:
                    with suppress(ProcessLookupError):
                        resource.prlimit(process.pid, resource.RLIMIT_CPU, (seconds, seconds))
                printed = process.communicate()[0]
            finally:
                process.kill()
        return process.returncode == 0, printed

    def run(self, folder: Path, *steps: str) -> None:
        (folder / "script.ys").write_text("\n".join(steps) + "\n")
        succeeded, printed = self.attempt(folder, ["yosys", "-q", "-s", "script.ys"])
        if not succeeded:
            raise ToolError("\n".join(["yosys failed:", *printed.splitlines()[-15:]]))


def read_step(folder: Path, design: Design, wrapper: Path | None = None) -> str:
    """Reads the design, or a wrapper around it that is named after its file."""
    words = [*map(str, design.sources), *(f"-I{each}" for each in design.include_folders)]
    words += [f"-D{name}={value}" for name, value in design.defines.items()]
    words += [str(wrapper)] if wrapper else [f"-G{n}={v:d}" for n, v in design.parameters.items()]
    # Paths go through a file, in quotes, so that Yosys's own command language never sees them.
    quoted = (json.dumps(word, ensure_ascii=False) for word in words)
    (folder / "sources.f").write_text("\n".join(quoted) + "\n")
    top = wrapper.stem if wrapper else design.top
    return f"read_slang --top {top} --timescale 1ns/1ps -f sources.f"
