"""Siemens Questa. Untested: its flags and messages are as others have published them."""

import shutil
from pathlib import Path

from npu_dv.kit.sim.by_cocotb_runner import LIBRARY, ByCocotbRunner


class Questa(ByCocotbRunner):
    name, program = "questa", "vsim"
    version_flags = ("-version",)
    build_args = ("+acc",)  # or optimizing removes the signals that Python writes
    error = r"^(# )?\*\* (Error|Fatal|Failure)\b"
    error_time = r"Time: (\d+) (\w+)"
    missing_file = r'Failed to open readmem file "(.*?)"'

    def prepare(self, built: Path, folder: Path) -> None:
        """vsim looks for the library where it runs, and writes its optimized design there."""
        shutil.copytree(built / LIBRARY, folder / LIBRARY, dirs_exist_ok=True)
