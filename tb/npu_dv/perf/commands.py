"""npu-dv run as a user runs it, and measured from outside."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from npu_dv.kit.core.errors import ToolError

_MAIN = "import sys, npu_dv.cli; sys.exit(npu_dv.cli.main())"
# A child's peak memory starts at its parent's, so a small process stands between.
_METER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # of all its processes
    peak_kib: float  # of the largest one


def cost_of(*arguments: object, folder: Path) -> Cost:
    command = [sys.executable, "-c", _METER, sys.executable, "-c", _MAIN, *map(str, arguments)]
    started = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise ToolError(f"npu-dv {arguments[0]} failed:\n{done.stderr[-2000:]}")
    return Cost(time.monotonic() - started, *map(float, done.stdout.split()))
