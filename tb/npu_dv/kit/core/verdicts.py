"""A run first removes what the last one left, so that it is never read as this one's verdict."""

import json
from contextlib import suppress
from pathlib import Path

from npu_dv.kit.core import paths

_PARTS = {
    "regress": ("results.xml", "report/regress.json"),
    "lint": ("report/lint.json",),
    "coverage": ("report/coverage.json", "report/coverage.info"),
    "mutate": ("report/mutate.json",),
    "formal": ("report/formal.json",),
    "synth": ("report/synth.json",),
    "params": ("report/params.json", "params/*/results.xml", "params/*/report/regress.json"),
}
PAGE = "report/index.html"
# By command. The Makefile has the same table, for when there is no Python to read this one.
VERDICTS = {
    **{command: (*files, PAGE) for command, files in _PARTS.items()},
    "signoff": (*(each for files in _PARTS.values() for each in files), "report/layers.json", PAGE),
    "report": (PAGE,),
    "sweep": ("report/sweep.json",),
}


def forget(command: str, output: Path) -> None:
    for pattern in VERDICTS.get(command, ()):
        for path in output.glob(pattern):
            paths.remove(path)


def forget_report(path: Path) -> None:
    """Of --json. Any other file in that place may be the user's, and stays."""
    with suppress(OSError, ValueError, TypeError, RecursionError):
        if path.is_file() and {"version", "passed"} <= set(json.loads(path.read_bytes())):
            paths.remove(path)
