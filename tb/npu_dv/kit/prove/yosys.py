"""Runs Yosys on a design."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.core.programs import run_in
from npu_dv.kit.ports.design import VHDL
from npu_dv.kit.ports.instance import SHELL, flat_top, is_plain, shell_source
from npu_dv.kit.ports.vhdl.netlist import write_netlist
from npu_dv.kit.ports.wiring import Wiring
from npu_dv.kit.sim import conda
from npu_dv.kit.sim.toolchain import Toolchain, uses_system_tools

PACKAGES = ("yosys=0.69",)
_AS_SIMULATORS_READ = (
    "--timescale 1ns/1ps --single-unit --relax-enum-conversions --allow-use-before-declare "
    "--ignore-timing --unroll-limit 1000000"
)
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
        status, printed = run_in(folder, command, self.tools.environment(), seconds)
        return status == 0, printed

    def run(self, folder: Path, *steps: str) -> None:
        (folder / "script.ys").write_text("\n".join(steps) + "\n")
        succeeded, printed = self.attempt(folder, ["yosys", "-q", "-l", "log", "-s", "script.ys"])
        if not succeeded:
            log = (folder / "log").read_text(errors="replace") if (folder / "log").exists() else ""
            rejected = re.findall(r"(?m)^.*: error: .*\n.*", log)[:5]
            if rejected:
                rejected.append("Keep what cannot be synthesized inside `ifndef SYNTHESIS.")
            raise ToolError("\n".join(["yosys failed:", *(rejected or printed.splitlines()[-15:])]))


def _readable(source: Path, copy_folder: Path) -> Path:
    """The source, or a copy in which what only a simulator can do is harmless."""
    text = source.read_bytes()
    harmless = re.sub(rb"(?<![\w$])\$(error|fatal|finish|stop)\b", b"$warning", text)
    harmless = re.sub(rb"(?<![\w$])\$isunknown\b", b"!$bits", harmless)
    if harmless == text:
        return source
    copy_folder.mkdir(exist_ok=True)
    (copy_folder / source.name).write_bytes(harmless)
    return copy_folder / source.name


def read_step(folder: Path, wiring: Wiring, wrapper: Path | None = None) -> str:
    """Reads the design as `flat_top`, or else a wrapper around it that is named after its file."""
    design = wiring.design
    if is_vhdl := design.language == VHDL:
        design = replace(design, sources=[write_netlist(folder, wiring)])
    sources = [Path(each) for each in design.sources if Path(each).suffix != ".vlt"]
    words = [str(_readable(each, folder / f"source_{n}")) for n, each in enumerate(sources)]
    words += [f"-I{each}" for each in design.include_folders]
    words += [f"-D{name}={value}" for name, value in design.defines.items()]
    if wrapper:
        words.append(str(wrapper))
    elif is_plain(wiring):
        words += [f"-G{name}={value}" for name, value in design.parameters.items()]
    elif not is_vhdl:  # whose netlist has the shell
        (folder / f"{SHELL}.sv").write_text(shell_source(wiring))
        words.append(f"{SHELL}.sv")
    # Paths go through a file, in quotes, so that Yosys's own command language never sees them.
    quoted = (json.dumps(word, ensure_ascii=False) for word in words)
    (folder / "sources.f").write_text("\n".join(quoted) + "\n")
    top = wrapper.stem if wrapper else f"{flat_top(wiring)} --ignore-assertions"
    return f"read_slang --top {top} {_AS_SIMULATORS_READ} -f sources.f"
