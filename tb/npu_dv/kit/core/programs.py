"""Runs a tool to its end, from any thread. No way of ending leaves it or its children behind."""

import os
import resource
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from npu_dv.kit.core.interruption import INTERRUPTED
from npu_dv.kit.core.room import require_room


def run_in(
    folder: Path, command: Sequence[str], environment: Mapping[str, str], seconds: int | None = None
) -> tuple[int, str]:
    """Its exit status and all that it printed. `seconds` are of CPU time."""
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**environment, "TMPDIR": "."},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        process_group=0,  # if Ctrl-C reached it, its failure could be taken for an answer
    ) as process:
        try:
            if seconds:
                with suppress(ProcessLookupError):
                    resource.prlimit(process.pid, resource.RLIMIT_CPU, (seconds, seconds))
            printed = _output_of(process)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    require_room(folder, printed if process.returncode else "")
    return process.returncode, printed


def _output_of(process: subprocess.Popen[str]) -> str:
    while not INTERRUPTED.is_set():
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=0.1)[0]
    raise InterruptedError
