"""Lint every block of the RTL with Verilator -Wall, and the whole with Icarus -Wall."""

import argparse
import os
import subprocess
from pathlib import Path

from npu_dv.commands import options
from npu_dv.kit.ports.design import Design
from npu_dv.kit.run import console
from npu_dv.kit.run.parts import fingerprint, write_part
from npu_dv.kit.sim.toolchain import SIMULATORS, toolchain
from npu_dv.npu import rtl
from npu_dv.npu.benches import BENCHES
from npu_models import NpuConfig

OTHER_CONFIGS = (
    NpuConfig(rows=4, lanes=4, requant_lanes=1, activation_bytes=1 << 16, weight_bytes=1 << 9),
    NpuConfig(rows=16, lanes=16, requant_lanes=4, vector_unit=0),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_rtl(parser)
    options.add_params(parser)
    options.add_build_dir(parser)


def main(arguments: argparse.Namespace) -> int:
    replacements, tools = rtl.replacement_files(arguments.rtl), toolchain()
    for simulator in SIMULATORS.values():
        tools.version(simulator)
    designs = [bench.our_design(arguments.params) for bench in BENCHES.values()]
    designs += [BENCHES["top"].our_design(config) for config in OTHER_CONFIGS]
    commands = [_verilator(design) + _files(design.top, replacements) for design in designs]
    # Icarus takes an imported constant in a port connection for a new wire, and only -Wall tells.
    icarus = ["iverilog", "-g2012", "-Wall", "-o", os.devnull, "-s", "npu_top"]
    commands.append(icarus + _files("npu_top", replacements))

    complaints = []
    for command in commands:
        done = subprocess.run(command, env=tools.environment(), capture_output=True, text=True)
        if done.returncode or done.stderr:
            complaints.append(done.stderr)
            console.say(done.stderr)
    figures = {"runs": len(commands), "complaints": complaints}
    sources = fingerprint(arguments.rtl, config=arguments.params)
    write_part(arguments.build_dir, "lint", sources, figures, passed=not complaints)
    console.say(f"{'FAILED' if complaints else 'PASSED'}: -Wall on {len(commands)} elaborations")
    return int(bool(complaints))


def _verilator(design: Design) -> list[str]:
    parameters = [f"-G{name}={value}" for name, value in design.parameters.items()]
    return ["verilator", "--lint-only", "-Wall", "--quiet", "--top-module", design.top, *parameters]


def _files(top: str, replacements: dict[str, Path]) -> list[str]:
    includes = sorted({f"-I{path.parent}" for path in replacements.values()})
    return [*includes, *map(str, rtl.sources_of(top, replacements))]
