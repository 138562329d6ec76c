"""The files that a design opens as it runs, such as those of $readmemh."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from npu_dv.kit.ports.elaboration import Elaboration


def data_files(elaboration: Elaboration, home: Path) -> dict[str, Path]:
    """By the name that the RTL uses. A relative one starts from `home`, or a source's folder."""
    design, found = elaboration.design, {}
    for given in map(Path, design.data_files):
        for path in sorted(given.rglob("*")) if given.is_dir() else [given]:
            found[os.path.relpath(path, home)] = path
    for name in elaboration.memory_files:
        places = (Path(folder, name) for folder in (home, *design.include_folders))
        if there := next((each for each in places if each.is_file()), None):
            found[name] = there if Path(name).is_absolute() else there.resolve()
    for value in design.parameters.values():
        if isinstance(value, str | Path) and os.path.isfile(home / value):  # noqa: PTH113 - takes any text
            found.setdefault(str(value), home / value)
    return {name: path for name, path in found.items() if path.is_file()}


def work_folder(root: Path, data: Mapping[str, Path]) -> Path:
    """A folder with a link for each relative name, so deep in `root` that all stay inside."""
    relative = {name: path for name, path in data.items() if not Path(name).is_absolute()}
    depth = max((Path(name).parts.count("..") for name in relative), default=0)
    folder = root.joinpath(*["_"] * depth)
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in relative.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(path)
    return folder


@contextmanager
def scratch_folder(data: Mapping[str, Path]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
        yield work_folder(Path(name).absolute(), data)
