"""The benches that are signed off together: ours, or those in a user's file."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.languages import elaborate
from npu_dv.kit.run.fingerprint import Fingerprint
from npu_dv.kit.sim.data_files import data_files
from npu_dv.kit.sim.shipping import paths_of

USUAL_PARTS = ("regress", "lint", "coverage", "mutate", "formal", "synth")
_OPENS = re.compile(rb"\$(readmem|fopen)")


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

    def fingerprint(self, rtl: Path | None) -> Fingerprint:
        """Of the RTL, the benches and the references: a change in any outdates a result."""
        parts, read = [paths.code_digest()], set[Path]()
        for ref in self.refs:
            design = ref.bench.built_from(rtl)
            try:
                files = _files_of(ref, design)
                texts = [(path.name, _digest(path)) for path in files]
            except OSError as error:
                raise UsageError(f"{error.filename}: {error.strerror}; make it readable") from error
            placeless = replace(design, sources=(), include_folders=(), data_files=(), probes=())
            parts.append(repr((ref.name, ref.config, placeless, texts)))
            read.update(files)
        return Fingerprint(hashlib.sha256(repr(parts).encode()).hexdigest()[:16], read)


def _files_of(ref: BenchRef, design: Design) -> list[Path]:
    """A list counts by what it comes to, which is all in `design`."""
    home, plan, hdl = ref.bench.file.parent, ref.bench.testplan, paths_of(design)
    others = [*ref.files, home / plan] if isinstance(plan, str | Path) else list(ref.files)
    if ref.source or ref.design or any(_OPENS.search(path.read_bytes()) for path in hdl):
        others += data_files(elaborate(design), home).values()
    return [*hdl, *filter(Path.is_file, others)]


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
