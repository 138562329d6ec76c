"""A failure as a note to a colleague."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from npu_dv.runner import Result, Settings
from npu_models import NpuConfig


def own_command() -> str:
    """How this user calls npu-dv: by name if that finds this one, or else by its path."""
    script = Path(sys.executable).with_name("npu-dv")
    found = shutil.which("npu-dv")
    if not script.exists() or (found and script.samefile(found)):
        return "npu-dv"
    return os.path.relpath(script) if script.is_relative_to(Path.cwd()) else str(script)


def repeat_command(result: Result, settings: Settings) -> str:
    job, usual = result.job, NpuConfig().parameters
    words = [own_command(), "regress", "--sim", settings.sim, "--test", job.name]
    words += ["--seed", str(job.seed)]
    if settings.rtl:
        words += ["--rtl", str(settings.rtl)]
    if changed := [f"{k}={v}" for k, v in job.config.parameters.items() if v != usual[k]]:
        words += ["--params", ",".join(changed)]
    return shlex.join([*words, "--waves"])


def failure_note(result: Result, settings: Settings) -> str:
    assert result.failure is not None
    lines = [*result.failure.lines, f"again, with waves:  {repeat_command(result, settings)}"]
    lines += [f"waves:  {result.waves}"] if result.waves else []
    title = f"FAIL {result.job.name}  seed {result.job.seed}  {settings.sim}"
    return "\n".join([title, *(f"  {line}" for line in lines)])
