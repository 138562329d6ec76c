"""npu-dv run as a user runs it, and measured from outside."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from npu_dv.errors import ToolError

_MAIN = "import sys, npu_dv.cli; sys.exit(npu_dv.cli.main())"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # of all its processes
    peak_kib: int  # of the largest one


def cost_of(*arguments: object, folder: Path) -> Cost:
    command, started = [sys.executable, "-c", _MAIN, *map(str, arguments)], time.monotonic()
    with (folder / "log.txt").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise ToolError(
            f"npu-dv {arguments[0]} failed:\n{(folder / 'log.txt').read_text()[-2000:]}"
        )
    return Cost(time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss)
