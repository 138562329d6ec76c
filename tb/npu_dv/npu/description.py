"""Loads the Python file in which a user describes a design."""

import runpy
import traceback
from dataclasses import replace
from pathlib import Path

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.file_list import SourceSet
from npu_dv.npu.benches import BENCHES

BLOCKS = [name for name in BENCHES if name not in ("copy", "vpu", "top")]


def load_design(path: Path) -> Design:
    if not path.is_file() or path.suffix != ".py":
        raise UsageError(f"{path}: no such Python file; DESIGN names one that sets `design`")
    try:
        design = runpy.run_path(str(path)).get("design")
    except Exception as error:  # the user's code, so not a bug of ours
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(path)]
        kind = "" if isinstance(error, UsageError) else f"{type(error).__name__}: "
        raise UsageError(f"{path}{''.join(lines[-1:])}: {kind}{error}") from error
    if not isinstance(design, Design):
        raise UsageError(f"{path}: it describes nothing; write `design = npu_dv.Design(...)`")
    return resolved(design, path.resolve())


def resolved(design: Design, origin: Path) -> Design:
    """With file lists expanded, and paths taken from the folder of `origin`."""
    if design.block not in BLOCKS:
        raise UsageError(f"{origin}: block is {design.block!r}; use one of {', '.join(BLOCKS)}")
    found = SourceSet()
    for source in [design.sources] if isinstance(design.sources, str | Path) else design.sources:
        found.add((origin.parent / source).resolve(), origin)
    if not found.sources:
        raise UsageError(f"{origin}: the design has no sources; list its files or a .f file")
    folders = [(origin.parent / folder).resolve() for folder in design.include_folders]
    folders += [*found.include_folders, *(source.parent for source in found.sources)]
    try:
        design = replace(
            design,
            sources=tuple(found.sources),
            include_folders=tuple(dict.fromkeys(folders)),
            defines={**found.defines, **design.defines},
        )
        BENCHES[design.block](design=design)  # which checks the fields
    except UsageError as error:
        raise UsageError(f"{origin}: {error}") from error
    return design
