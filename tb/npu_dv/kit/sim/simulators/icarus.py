"""Icarus Verilog: slow, but it has four states."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cocotb_tools.config

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.harness import HARNESS
from npu_dv.kit.sim.simulator import Recipe, Simulator
from npu_dv.kit.sim.spec import BuildSpec
from npu_dv.kit.sim.toolchain import Toolchain

_PROGRAM = "simulation"
# It has no flag for a language per file, but a directive works.
_SUPPORT_FILES = {
    "timescale.f": "+timescale+1ns/1ps\n",
    "begin_verilog.v": '`begin_keywords "1364-2005"\n',
    "end_verilog.v": "`end_keywords\n",
}


class Icarus(Simulator):
    name, program = "icarus", "iverilog"
    version_flags = ("-V",)
    oldest = "13.0"
    how_to_get = f"install {oldest} or later, or unset NPU_DV_TOOLS to have it fetched"
    rank = 1
    fetched = tested = slow = forks = True
    error = r"^ERROR: |^FATAL: "
    error_time = r"Time: (\d+)"
    missing_file = r"\$readmem[hb]: Unable to open (.*) for"

    def recipe(self, spec: BuildSpec, tools: Toolchain) -> Recipe:
        design = spec.design
        if spec.module.interfaces:
            raise UsageError(f"{design.top}: Icarus has no interfaces; use SIM=verilator")
        words = ["iverilog", "-g2012", "-s", HARNESS, "-o", _PROGRAM, "-f", "timescale.f"]
        words += ["-Mall=read.txt", *(f"-I{folder}" for folder in design.include_folders)]
        words += [f"-D{name}={value}" for name, value in spec.defines.items()]
        words += map(str, spec.transactors)
        for source in map(str, design.sources):
            plain = design.is_verilog_2005(source)
            words += ["begin_verilog.v", source, "end_verilog.v"] if plain else [source]
        files = {"harness.sv": spec.harness, **_SUPPORT_FILES}
        return Recipe(files, [[*words, "harness.sv"]], products=[_PROGRAM], served=True)

    def files_read(self, built: Path) -> Iterable[Path]:
        names = (built / "read.txt").read_text(errors="surrogateescape").splitlines()
        return [each for each in map(Path, names) if each.is_absolute()]

    def command(
        self, built: Path, spec: BuildSpec, seed: int, plusargs: Sequence[str]
    ) -> list[str]:
        library = cocotb_tools.config.lib_entry("vpi", "icarus")
        return ["vvp", "-n", "-m", library, str(built / _PROGRAM), *plusargs, "-fst"]
