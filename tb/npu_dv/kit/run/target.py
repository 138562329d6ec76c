"""A bench's design as a run finds it: elaborated, wired, and with what is left unchecked."""

import fnmatch
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.rtl_types import Module
from npu_dv.kit.ports.wiring import Wiring
from npu_dv.kit.sim.data_files import data_files


@dataclass(frozen=True)
class Target:
    design: Design
    module: Module
    data: Mapping[str, Path]
    left_out: Mapping[str, str]  # patterns of tests, and why
    unchecked: tuple[str, ...]
    inner: tuple[str, ...] = ()  # modules that have benches of their own

    @classmethod
    def of(cls, bench: Bench, rtl: Path | None) -> "Target":
        elaboration = bench.elaborated(rtl)
        design, wiring, streams = elaboration.design, bench.wired(elaboration), []
        if rtl is None:
            bench.wiring = wiring
        unchecked = wiring.unchecked
        for path, stream in design.inner_streams:
            signals = (*map(stream.port, stream.widths), design.reset)
            if all(elaboration.has(f"{path}.{each}") for each in signals):
                streams.append((path, stream))
            else:
                unchecked.append(f"the inner stream {path}.{stream.prefix}")
        probes = tuple(each for each in design.probes if all(map(elaboration.has, each.signals)))
        design = replace(design, inner_streams=tuple(streams), probes=probes)
        data = data_files(elaboration, bench.file.parent)
        left_out, inner = bench.left_out(elaboration), tuple(n.top for n in bench.inner_designs())
        return cls(design, elaboration.module, data, left_out, tuple(unchecked), inner)

    @property
    def wiring(self) -> Wiring:
        return Wiring(self.design, self.module)

    def reason_to_skip(self, test: str) -> str:
        return next((why for n, why in self.left_out.items() if fnmatch.fnmatchcase(test, n)), "")


def require_replacements_used(targets: Iterable[Target], folder: Path | None) -> None:
    designs = [each.design for each in targets]
    if (
        folder
        and designs
        and not any(
            Path(source).is_relative_to(folder.resolve())
            for each in designs
            for source in each.sources
        )
    ):
        tops = ", ".join(sorted({each.top for each in designs}))
        raise UsageError(
            f"{folder}: no file there is part of {tops}, so nothing of yours would "
            "be tested; choose the BLOCK that uses them"
        )
