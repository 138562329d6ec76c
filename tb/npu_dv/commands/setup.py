"""Fetch the simulators now, rather than on first use."""

import argparse
from pathlib import Path

from npu_dv.commands import doctor
from npu_dv.commands.waves import GTKWAVE
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.prove import yosys
from npu_dv.kit.run import console
from npu_dv.kit.sim import conda
from npu_dv.kit.sim.channel import SETTING
from npu_dv.kit.sim.embedding import SPARE_PYTHON, embedding_environment
from npu_dv.kit.sim.toolchain import PACKAGES, toolchain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "print only the simulators' folder, to put on PATH for another flow"
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--bin", action="store_true", help=about)
    about = "only download every tool's packages, for NPU_DV_CHANNEL on a machine with no network"
    either.add_argument("--save", type=Path, metavar="FOLDER", help=about)


def main(arguments: argparse.Namespace) -> int:
    if arguments.save:
        conda.save([PACKAGES, yosys.PACKAGES, GTKWAVE, SPARE_PYTHON], arguments.save)
        console.say(f"Copy {arguments.save} to the other machine, and name it in {SETTING}.")
        return 0
    tools = toolchain()
    if arguments.bin:
        program = tools.which("verilator") or tools.which("iverilog")
        if program is None:
            raise ToolError("neither verilator nor iverilog is on PATH; unset NPU_DV_TOOLS")
        print(Path(program).parent)
        return 0
    embedding_environment()
    return doctor.main(arguments)
