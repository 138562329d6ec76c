"""Fetch the simulators now, rather than on first use."""

import argparse
from pathlib import Path

from npu_dv.commands import doctor
from npu_dv.kit.sim.embedding import embedding_environment
from npu_dv.kit.sim.toolchain import toolchain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "print only the simulators' folder, to put on PATH for another flow"
    parser.add_argument("--bin", action="store_true", help=about)


def main(arguments: argparse.Namespace) -> int:
    tools = toolchain()
    embedding_environment()
    if arguments.bin:
        print(Path(tools.which("verilator") or tools.which("iverilog") or ".").parent)
        return 0
    return doctor.main(arguments)
