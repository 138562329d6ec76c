"""Each part of sign-off leaves a JSON file that says which sources it was run on."""

from collections.abc import Mapping
from pathlib import Path

from npu_dv.kit.core import paths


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
    paths.write_report(
        output, name, {"passed": passed, "whole": whole, "sources": sources, **figures}
    )
