"""Open a waveform in GTKWave, or print the cycles around its failure."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from npu_dv.commands import options
from npu_dv.kit.core.errors import ToolError, UsageError
from npu_dv.kit.debug.text_waves import cycles_as_text
from npu_dv.kit.run import console
from npu_dv.kit.sim import conda
from npu_dv.kit.sim.toolchain import Toolchain, uses_system_tools

GTKWAVE = ("gtkwave=3.3.121",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, cycle = parser.add_argument, options.whole_number(0, 2**32)
    add("fst", nargs="?", type=Path, help="default: the last failure's, or else the newest")
    add("--text", action="store_true", help="print a table instead")
    add("--at", type=cycle, metavar="CYCLE", help="with --text: around this cycle")
    add("--cycles", type=options.whole_number(1, 10_000), default=9, help="with --text: how many")
    options.add_build_dir(parser)


def main(arguments: argparse.Namespace) -> int:
    fst = arguments.fst or _latest(arguments.build_dir / "waves")
    if not fst.is_file():
        raise UsageError(f"{fst}: no such file; give an .fst that npu-dv left")
    if arguments.text and fst.suffix == ".vcd" and not fst.with_suffix(".json").exists():
        raise UsageError(f"{fst}: a proof's counterexample has no table; leave out --text")
    if arguments.text:
        console.say(cycles_as_text(fst, arguments.at, arguments.cycles))
        return 0
    if sys.platform == "linux" and not (
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    ):
        raise UsageError(f"{fst}: there is no display to open it on; use `npu-dv waves --text`")
    tools = Toolchain(None if uses_system_tools() else conda.install(GTKWAVE))
    if (program := tools.which("gtkwave")) is None:
        raise ToolError(
            "gtkwave is not on PATH; install it, or unset NPU_DV_TOOLS to have it fetched"
        )
    view = fst.resolve().with_suffix(".gtkw")
    console.say(f"opening {fst}")
    command = [program, str(fst.resolve()), *[str(view)] * view.exists()]
    # GTK prints pages of harmless warnings, which matter only if it then fails.
    done = subprocess.run(command, env=tools.environment(), capture_output=True, text=True)
    if done.returncode > 0:
        raise ToolError(f"gtkwave failed: {done.stderr.strip()[-300:]}\nTry `npu-dv waves --text`")
    return 0


def _latest(folder: Path) -> Path:
    # A VCD without a view is a proof's counterexample.
    viewed = (each for each in folder.glob("[!.]*.vcd") if each.with_suffix(".json").exists())
    files = sorted((*folder.glob("[!.]*.fst"), *viewed), key=lambda path: -path.stat().st_mtime)
    if not files:
        raise UsageError(
            f"{folder}: there is no waveform yet; a failure leaves one, as does WAVES=1"
        )
    return files[0]
