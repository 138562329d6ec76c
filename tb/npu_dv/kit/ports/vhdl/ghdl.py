"""Runs GHDL on copies of a design's sources."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.core.programs import run_in
from npu_dv.kit.ports.vhdl.text import legible

HOW_TO_GET = (
    "VHDL needs GHDL 2.0 or later with its mcode back end: `apt-get install ghdl` on Debian or "
    "Ubuntu, or a build from https://github.com/ghdl/ghdl/releases"
)
# VHDL-2008, with what older code relies on. A component without an entity would drive nothing.
OPTIONS = ("--std=08", "-frelaxed", "-fsynopsys", "--mb-comments", "-Werror=binding")
SUPPORT = Path(__file__).resolve().parents[1] / "hdl" / "npu_dv_support.vhd"


class Done(NamedTuple):
    status: int
    printed: str

    @property
    def complaint(self) -> str:
        return "\n".join(self.printed.strip().splitlines()[:25])


def run(folder: Path, command: str, *arguments: str) -> Done:
    if not shutil.which("ghdl"):
        raise ToolError(f"ghdl is not on PATH; {HOW_TO_GET}")
    status, printed = run_in(folder, ["ghdl", command, *OPTIONS, *arguments], os.environ)
    return Done(status, legible(printed))


def imported(folder: Path, files: Mapping[str, bytes]) -> Done:
    """Writes the files, and has GHDL note their units, so that it finds their order by itself."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)
    return run(folder, "-i", *files)
