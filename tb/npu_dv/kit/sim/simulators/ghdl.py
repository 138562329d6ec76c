"""GHDL, for VHDL. cocotb drives the design a beat at a time."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import cocotb_tools.config

from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.ports.design import VHDL
from npu_dv.kit.ports.harness import HARNESS
from npu_dv.kit.ports.vhdl import text
from npu_dv.kit.ports.vhdl.ghdl import HOW_TO_GET, OPTIONS
from npu_dv.kit.ports.vhdl.harness import harness_source
from npu_dv.kit.ports.vhdl.shell import shelled
from npu_dv.kit.sim.simulator import FOLDER, Recipe, Simulator
from npu_dv.kit.sim.spec import BuildSpec
from npu_dv.kit.sim.toolchain import Toolchain


class Ghdl(Simulator):
    name = program = "ghdl"
    version_flags = ("--version",)
    oldest = "2.0"
    how_to_get = HOW_TO_GET
    language = VHDL
    rank = 2
    tested = slow = forks = True
    bulk = False
    other_waves = ("waves.ghw",)  # only there are its integers, records and arrays
    environment = {"COCOTB_TRUST_INERTIAL_WRITES": "1", "TOPLEVEL_LANG": "vhdl"}  # noqa: RUF012
    # An assertion or a report; a value out of range, and the like; a loop of deltas
    error = r":\([a-z ]+ (error|failure)\)|^\S*ghdl\S*:error: (?!.*VPI)|by --stop-delta"
    error_time = r"@(\d+)(\w+)"
    missing_file = r'cannot open (?:text )?file "(.*)"'

    def version(self, tools: Toolchain) -> str:
        found = super().version(tools)
        told = subprocess.run([self.program, "--version"], capture_output=True).stdout
        if b"mcode" not in told:
            raise ToolError(f"{tools.which(self.program)} has another back end; {HOW_TO_GET}")
        return found

    def recipe(self, spec: BuildSpec, tools: Toolchain) -> Recipe:
        # It compiles its sources anew at each start, so the build holds copies of them.
        sources, wiring = text.Sources(spec.design.sources), spec.wiring
        harness = harness_source(wiring, waves=spec.waves)
        files = {**shelled(wiring, sources), "harness.vhd": harness.encode()}
        commands = [
            ["ghdl", "-i", *OPTIONS, *(f"{FOLDER}/{name}" for name in files)],
            ["ghdl", "-m", *OPTIONS, "-Wno-hide", HARNESS],
        ]
        # The trace, and the design's own files, are opened before Python could fork.
        opens_files = spec.waves or any("file" in each.words for each in sources.files)
        return Recipe(files, commands, served=not opens_files)

    def command(
        self, built: Path, spec: BuildSpec, seed: int, plusargs: Sequence[str]
    ) -> list[str]:
        words = ["ghdl", "-r", *OPTIONS, "--time-resolution=ps", f"--workdir={built}", HARNESS]
        words += [f"--vpi={cocotb_tools.config.lib_entry('vpi', 'ghdl')}", "--max-stack-alloc=0"]
        words += ["--ieee-asserts=disable"]  # they would warn of every idle bus
        given = {name: value for name, _, value in (each.partition("=") for each in plusargs)}
        words += ["--fst=waves.fst", "--wave=waves.ghw"] * ("+waves_from" in given)
        words += [f"-gwaves_until={given.get('+waves_until', -1)}"]
        words += ["-gcount_cycles=true"] * ("+count_cycles" in given)
        return [*words, *plusargs]

    def blames_rtl(self, command: Sequence[str], printed: str) -> bool:
        return "GHDL Bug occurred" not in printed

    def legible(self, printed: str) -> str:
        return text.legible(printed)
