"""A failure as a note to a colleague."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from npu_dv.kit.core import paths
from npu_dv.kit.run.runner import Result, Settings

MOST_NAMED = 8


def own_command() -> str:
    """How this user calls npu-dv: by name if that finds this one, or else by its path."""
    script = Path(sys.executable).with_name("npu-dv")
    found = shutil.which("npu-dv")
    if not script.exists() or (found and script.samefile(found)):
        return "npu-dv"
    return os.path.relpath(script) if script.is_relative_to(Path.cwd()) else str(script)


def failure_note(
    result: Result, settings: Settings, alike: Sequence[Result] = (), *, shrunk: bool = False
) -> str:
    assert result.failure is not None
    lines, command = list(result.failure.lines), own_command()
    if alike:
        names = [f"{each.job.name} (seed {each.job.seed})" for each in alike[:MOST_NAMED]]
        more = ", ..." * (len(alike) > MOST_NAMED)
        lines.append(f"{len(alike)} more in the same way: {', '.join(names)}{more}")
    if result.case:
        again = [command, "replay", str(result.case)]
        moved = ["--build-dir", str(settings.output)] * (settings.output != paths.DEFAULT_OUTPUT)
        lines.append(f"again:    {shlex.join([*again, *moved])}")
        lines += [] if shrunk else [f"smaller:  {shlex.join([*again, '--shrink', *moved])}"]
    if result.waves:
        lines.append(f"waves:    {shlex.join([command, 'waves', str(result.waves)])}")
    if result.transactions:
        lines.append(f"packets:  {result.transactions}")
    title = f"FAIL {result.job.name}  seed {result.job.seed}  {settings.sim}"
    return "\n".join([title, *(f"  {line}" for line in lines)])
