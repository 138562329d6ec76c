"""The benches that are signed off together: ours, or those in a user's file."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.languages import elaborate
from npu_dv.kit.sim.data_files import data_files
from npu_dv.kit.sim.shipping import files_of

USUAL_PARTS = ("regress", "lint", "coverage", "mutate", "formal", "synth")


@dataclass(frozen=True)
class Suite:
    refs: Sequence[BenchRef]
    parts: tuple[str, ...] = USUAL_PARTS  # of sign-off
    # Jobs that a bench has beside its tests and kept cases, given the folder of those
    more_jobs: Callable[[BenchRef, Path], list[Job]] = lambda *_: []

    @property
    def names(self) -> list[str]:
        return [ref.name for ref in self.refs]

    def chosen(self, blocks: Sequence[str]) -> list[BenchRef]:
        known = {ref.name: ref for ref in self.refs}
        for block in blocks:
            if block not in known:
                raise UsageError(f"unknown block {block!r}; BLOCK is one of {', '.join(known)}")
        return [known[block] for block in dict.fromkeys(blocks or known)]

    def fingerprint(self, rtl: Path | None) -> str:
        """Of the RTL, the benches and the references: a change in any outdates a result."""
        digest = hashlib.sha256(paths.code_digest().encode())
        for ref in self.refs:
            design, plan = ref.bench.built_from(rtl), ref.bench.testplan
            others = (
                [*ref.files, ref.bench.file.parent / plan]
                if isinstance(plan, str | Path)
                else list(ref.files)
            )
            if ref.source or ref.design:
                others += data_files(elaborate(design), ref.bench.file.parent).values()
            placeless = replace(design, sources=(), include_folders=(), data_files=(), probes=())
            digest.update(repr((ref.name, ref.config, placeless)).encode())
            for text in files_of(design, others).values():
                digest.update(hashlib.sha256(text).digest())
        return digest.hexdigest()[:16]
