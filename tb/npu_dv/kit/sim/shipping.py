"""A design's files, to take to a machine that has not got them."""

import hashlib
from dataclasses import replace
from pathlib import Path

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design

INCLUDED = (".vh", ".svh", ".v", ".sv", ".h", ".inc", ".svi")
LARGEST_SHIPMENT = 256 << 20


def files_of(design: Design) -> dict[str, bytes]:
    """Its sources, and whatever in or below its include folders could be included."""
    found = [Path(each) for each in design.sources]
    for folder in map(Path, design.include_folders):
        found += sorted(each for each in folder.rglob("*") if each.suffix in INCLUDED)
    files = [path for path in dict.fromkeys(found) if path.is_file()]
    if sum(path.stat().st_size for path in files) > LARGEST_SHIPMENT:
        raise UsageError(
            f"{design.top}: its sources and include folders hold over {LARGEST_SHIPMENT >> 20} "
            "MiB; name fewer include folders"
        )
    return {str(path.absolute()): path.read_bytes() for path in files}


def digest_of(files: dict[str, bytes]) -> str:
    parts = sorted((name, hashlib.sha256(text).digest()) for name, text in files.items())
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def unpacked(design: Design, files: dict[str, bytes]) -> tuple[Design, Path]:
    """The design on copies in this machine's cache, each at its own path below the given root."""
    root = paths.cache_folder() / "shipped" / digest_of(files)

    def moved(path: str | Path) -> Path:
        return root.joinpath(*(part.replace("..", "_up") for part in Path(path).parts[1:]))

    for name, text in files.items():
        if not moved(name).exists():
            with paths.written_whole(moved(name)) as scratch:
                scratch.write_bytes(text)
    sources, folders = (
        tuple(map(moved, each)) for each in (design.sources, design.include_folders)
    )
    return replace(design, sources=sources, include_folders=folders), root
