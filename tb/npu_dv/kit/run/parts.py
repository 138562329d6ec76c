"""Each part of sign-off leaves a JSON file that says which sources it was run on."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from npu_dv.kit.core import paths
from npu_dv.kit.ports.design import Design
from npu_dv.kit.sim.shipping import files_of
from npu_dv.npu import rtl
from npu_models import NpuConfig


def fingerprint(
    replaced: Path | None, design: Design | None = None, config: NpuConfig | None = None
) -> str:
    """Of the RTL under test, the benches and the reference: a change in any outdates a result."""
    files = list(({p.stem: p for p in rtl.our_files()} | rtl.replacement_files(replaced)).values())
    files += sorted(replaced.rglob("*.*vh")) if replaced else []
    digest = hashlib.sha256(repr((config or NpuConfig(), paths.code_digest())).encode())
    if design:
        files += map(Path, files_of(design))
        described = (design.ports, design.parameters, design.defines, design.tied, design.rounding)
        limits = (design.ranges, design.profile, design.input.slots, design.output.slots)
        digest.update(repr((described, limits)).encode())
    for path in files:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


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
