"""Each simulator's warnings on a design. An empty text means none."""

import tempfile
from pathlib import Path

from npu_dv.kit.core.programs import run_in
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.instance import SHELL, flat_top, is_plain, shell_source
from npu_dv.kit.ports.vhdl import ghdl
from npu_dv.kit.ports.vhdl.shell import shelled
from npu_dv.kit.ports.vhdl.text import COPIES, Sources
from npu_dv.kit.ports.wiring import Wiring
from npu_dv.kit.sim.simulators import SIMULATORS
from npu_dv.kit.sim.simulators.verilator import source_arguments
from npu_dv.kit.sim.toolchain import Toolchain


def with_verilator(tools: Toolchain, wiring: Wiring) -> str:
    design = wiring.design
    SIMULATORS["verilator"].version(tools)
    command = [
        "verilator",
        "--lint-only",
        "-Wall",
        "--quiet",
        "--timing",
        "--top-module",
        flat_top(wiring),
    ]
    command += source_arguments(design)
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as folder:
        if is_plain(wiring):
            command += [f"-G{name}={value}" for name, value in design.parameters.items()]
        else:
            # The shell is ours, so its warnings are not the design's.
            quiet = "".join(
                f"/* verilator lint_off {each} */\n"
                for each in ("TIMESCALEMOD", "ENUMVALUE", "UNOPTFLAT")
            )
            Path(folder, f"{SHELL}.sv").write_text(quiet + shell_source(wiring))
            command.append(f"{SHELL}.sv")
        return _complaints(tools, command, folder)


def with_icarus(tools: Toolchain, design: Design) -> str:
    SIMULATORS["icarus"].version(tools)
    includes = [f"-I{each}" for each in design.include_folders]
    command = ["iverilog", "-g2012", "-Wall", "-s", design.top, *includes]
    # Not to the null device: Icarus sets its output's mode, and as root would lock others out.
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as folder:
        return _complaints(
            tools, [*command, "-o", f"{folder}/lint", *map(str, design.sources)], folder
        )


def with_ghdl(wiring: Wiring) -> str:
    """On the files that the design uses."""
    warnings = [f"-W{each}" for each in ("unused", "specs", "body", "delayed-checks", "others")]
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
        folder = Path(name)
        ghdl.imported(folder, shelled(wiring, Sources(wiring.design.sources)))
        if not (done := ghdl.run(folder, "-m", SHELL)).status:
            used = ghdl.run(folder, "elab-order", SHELL).printed.splitlines()
            copies = [f"{COPIES}{each}" for each in used if each.startswith("/")]
            done = ghdl.run(folder, "-a", *warnings, *copies)
    return done.printed or f"ghdl ended with status {done.status}" * bool(done.status)


def _complaints(tools: Toolchain, command: list[str], folder: str) -> str:
    status, printed = run_in(Path(folder), command, tools.environment())
    return printed or f"{command[0]} ended with status {status}" * bool(status)
