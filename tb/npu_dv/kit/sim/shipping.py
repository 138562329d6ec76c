"""A design's files, to take to a machine that has not got them."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.sim.executors import SimRequest

INCLUDED = (".vh", ".svh", ".v", ".sv", ".h", ".inc", ".svi")
LARGEST_SHIPMENT = 256 << 20
OUTPUT_MARK = ".npu-dv-output"  # in a folder of Verilog that we wrote


def files_of(design: Design, others: Iterable[Path] = ()) -> dict[str, bytes]:
    """Its sources, and whatever in or below its include folders could be included."""
    found = [*map(Path, design.sources), *others, *(probe.source for probe in design.probes)]
    for folder in map(Path, design.include_folders):
        found += _includable(folder)
    files = [path for path in dict.fromkeys(found) if path.is_file()]
    if sum(path.stat().st_size for path in files) > LARGEST_SHIPMENT:
        raise UsageError(
            f"{design.top}: its sources, include folders and data files hold over "
            f"{LARGEST_SHIPMENT >> 20} MiB; name fewer"
        )
    return {str(path.absolute()): path.read_bytes() for path in files}


def _includable(top: Path) -> Iterator[Path]:
    """A bench's folder may hold our own results, and a venv."""
    for folder, children, names in os.walk(top):
        skipped = OUTPUT_MARK in names or "pyvenv.cfg" in names
        children[:] = sorted(each for each in children if each[0] != "." and not skipped)
        yield from (Path(folder, n) for n in sorted(names) if n.endswith(INCLUDED) and not skipped)


def digest_of(files: dict[str, bytes]) -> str:
    parts = sorted((name, hashlib.sha256(text).digest()) for name, text in files.items())
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def unpacked(request: SimRequest, files: dict[str, bytes]) -> tuple[SimRequest, Path]:
    """The request on copies in this machine's cache, each at its own path below the given root."""
    root = paths.cache_folder() / "shipped" / digest_of(files)

    def moved(path: str | Path) -> Path:
        return root.joinpath(*Path(os.path.normpath(path)).parts[1:])

    def parameter(value: Any) -> Any:
        """A path, or the start of one."""
        is_shipped = isinstance(value, str | Path) and any(n.startswith(str(value)) for n in files)
        return f"{root}{value}" if is_shipped and str(value).startswith("/") else value

    for name, text in files.items():
        if not moved(name).exists():
            with paths.written_whole(moved(name)) as scratch:
                scratch.write_bytes(text)
    spec, design = request.spec, request.spec.design
    design = replace(
        design,
        sources=tuple(map(moved, design.sources)),
        include_folders=tuple(map(moved, design.include_folders)),
        parameters={name: parameter(value) for name, value in design.parameters.items()},
        probes=tuple(replace(each, source=moved(each.source)) for each in design.probes),
    )
    spec = replace(spec, design=design, data={name: moved(n) for name, n in spec.data.items()})
    bench = moved(request.bench) if isinstance(request.bench, Path) else request.bench
    return replace(request, spec=spec, bench=bench), root
