"""Run Verilator -Wall on every block of the RTL."""

import argparse
import json
import subprocess
from pathlib import Path

from npu_dv import paths, rtl
from npu_dv.benches import BENCHES
from npu_dv.report import console
from npu_dv.sim.toolchain import SIMULATORS, toolchain
from npu_models import NpuConfig

CONFIGS = (
    NpuConfig(),
    NpuConfig(rows=4, lanes=4, requant_lanes=1, activation_bytes=1 << 16, weight_bytes=1 << 9),
    NpuConfig(rows=16, lanes=16, requant_lanes=4),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rtl", type=Path, metavar="DIR", help="files here replace ours")
    parser.add_argument("--build-dir", type=Path, default=paths.DEFAULT_OUTPUT, metavar="DIR")


def main(arguments: argparse.Namespace) -> int:
    replacements, tools = rtl.replacement_files(arguments.rtl), toolchain()
    tools.version(SIMULATORS["verilator"])
    designs = [bench.our_design(CONFIGS[0]) for name, bench in BENCHES.items() if name != "top"]
    designs += [BENCHES["top"].our_design(config) for config in CONFIGS]
    runs = []
    for design in designs:
        command = ["verilator", "--lint-only", "-Wall", "--quiet", "--top-module", design.top]
        command += [f"-G{name}={value}" for name, value in design.parameters.items()]
        command += [f"-I{path.parent}" for path in replacements.values()]
        command += map(str, rtl.sources_of(design.top, replacements))
        done = subprocess.run(command, env=tools.environment(), capture_output=True, text=True)
        runs.append({"top": design.top, "parameters": design.parameters, "passed": not done.returncode})
        if done.returncode:
            console.say(done.stderr)
    passed = all(run["passed"] for run in runs)
    report = json.dumps({"version": 1, "passed": passed, "runs": runs}, indent=1)
    paths.write_text(arguments.build_dir / "report" / "lint.json", report + "\n")
    console.say(f"{'PASSED' if passed else 'FAILED'}: Verilator -Wall on {len(runs)} designs")
    return int(not passed)
