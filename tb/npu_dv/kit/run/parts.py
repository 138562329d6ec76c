"""Each part of sign-off leaves a JSON file that says which sources it was run on."""

from collections.abc import Mapping
from pathlib import Path

from npu_dv.kit.core import paths
from npu_dv.kit.run import console
from npu_dv.kit.run.fingerprint import EDITED, edited_since


def write_part(
    output: Path,
    name: str,
    sources: str,
    figures: Mapping[str, object],
    *,
    passed: bool,
    whole: bool = True,
) -> None:
    """`whole` is false for a run on only some blocks, tests or mutants."""
    if edited := edited_since(sources):
        console.say(f"{edited[0]} was {EDITED}, so sign-off does not count it; run again", "yellow")
        sources = EDITED
    paths.write_report(
        output, name, {"passed": passed, "whole": whole, "sources": sources, **figures}
    )
