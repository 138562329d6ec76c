"""Runs Yosys on a design."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from npu_dv.design import Design
from npu_dv.errors import ToolError
from npu_dv.sim import conda
from npu_dv.sim.toolchain import Toolchain, uses_system_tools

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
        self, folder: Path, command: Sequence[str], seconds: float | None = None
    ) -> tuple[bool, str]:
        """Whether a program of the suite succeeded in time, and what it printed."""
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                env=self.tools.environment(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            return False, f"no answer in {seconds} s"
        return done.returncode == 0, done.stdout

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
