"""A design's files, to take to a machine that has not got them."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.includes import included_files
from npu_dv.kit.sim.executors import SimRequest

LARGEST_SHIPMENT = 256 << 20


def paths_of(design: Design, others: Iterable[Path] = ()) -> list[Path]:
    """Its sources and whatever they may include, with the `others` that exist."""
    found = [*map(Path, design.sources), *included_files(design), *others]
    found += (probe.source for probe in design.probes)
    return [path.absolute() for path in dict.fromkeys(found) if path.is_file()]


def files_of(design: Design, others: Iterable[Path] = ()) -> dict[str, bytes]:
    files = paths_of(design, others)
    if sum(path.stat().st_size for path in files) > LARGEST_SHIPMENT:
        raise UsageError(
            f"{design.top}: its sources, headers and data files hold over "
            f"{LARGEST_SHIPMENT >> 20} MiB; name fewer"
        )
    return {str(path): path.read_bytes() for path in files}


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

    def rooted(text: bytes) -> bytes:
        """A path in quotes must lead to the copy, not to what this machine has in that place."""
        return re.sub(rb'"(/[^"\n]+)"', rooted_path, text)

    def rooted_path(quoted: re.Match[bytes]) -> bytes:
        name = os.path.normpath(os.fsdecode(quoted[1]))
        return b'"%s"' % bytes(moved(name)) if name in files else quoted[0]

    spec, design = request.spec, request.spec.design
    not_hdl = {str(each) for each in (*spec.data.values(), *request.bench_files)}
    not_hdl -= set(map(str, design.sources))
    for name, text in files.items():
        if not moved(name).exists():
            with paths.written_whole(moved(name)) as scratch:
                scratch.write_bytes(text if name in not_hdl else rooted(text))
    for folder in design.include_folders:  # a header's name may lead through an empty one
        moved(folder).mkdir(parents=True, exist_ok=True)
    design = replace(
        design,
        sources=tuple(map(moved, design.sources)),
        include_folders=tuple(map(moved, design.include_folders)),
        defines={n: os.fsdecode(rooted(os.fsencode(str(x)))) for n, x in design.defines.items()},
        parameters={name: parameter(value) for name, value in design.parameters.items()},
        probes=tuple(replace(each, source=moved(each.source)) for each in design.probes),
    )
    spec = replace(spec, design=design, data={name: moved(n) for name, n in spec.data.items()})
    bench = moved(request.bench) if isinstance(request.bench, Path) else request.bench
    return replace(request, spec=spec, bench=bench), root
