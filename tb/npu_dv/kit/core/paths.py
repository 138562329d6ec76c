"""Where things are, and how files are written."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import platformdirs

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.core.room import NO_ROOM, no_room

PACKAGE = Path(__file__).resolve().parents[2]
# Not by importing it, which takes as long as loading numpy
MODELS_PACKAGE = Path(getattr(find_spec("npu_models"), "origin", "")).resolve().parent
# A wheel carries rtl/ and examples/ inside the package; a checkout has them at its root.
_ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]
RTL = _ROOT / "rtl"
EXAMPLES = _ROOT / "examples"
DEFAULT_OUTPUT = Path("sim_build")
DEFAULT_CASES = Path("cases")


@cache
def code_digest() -> str:
    """Of the benches, the transports and the reference, wherever they are installed."""
    digest = hashlib.sha256()
    for package in (PACKAGE, MODELS_PACKAGE):
        for path in sorted(package.rglob("*")):
            if (
                path.suffix in (".py", ".sv", ".svh", ".vhd", ".toml", ".cpp", ".h", ".mk")
                and "bundled" not in path.relative_to(package).parts
            ):
                digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def cache_folder() -> Path:
    """Holds the tools and the builds, for every checkout of this user."""
    chosen = os.environ.get("NPU_DV_CACHE") or platformdirs.user_cache_path("npu-dv")
    folder = Path(chosen).expanduser().resolve()
    if any(character.isspace() for character in str(folder)):
        raise UsageError(
            f"{folder}: the simulators cannot work in a path with a space; "
            "set NPU_DV_CACHE to a folder without one"
        )
    return folder


@contextmanager
def written_whole(path: Path, *, replacing: bool = True) -> Iterator[Path]:
    """Gives a scratch name beside `path`, which takes its place only if all goes well."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            if not replacing:
                path.touch(exist_ok=False)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        if error.errno in NO_ROOM:
            raise no_room(path, error.strerror) from error
        raise UsageError(f"{path}: {error.strerror}; choose a place that you can write") from error


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def remove(path: Path) -> None:
    try:
        if os.path.lexists(path):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(
            f"{path}: {error.strerror}, so this stale result stays; choose a place that you can "
            "write"
        ) from error


def require_writable(path: Path) -> None:
    """Finds out before a long run, rather than after it."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"{path}: a file cannot be written there; choose another name")


def write_report(output: Path, name: str, figures: Mapping[str, object]) -> Path:
    path = output / "report" / f"{name}.json"
    write_text(path, json.dumps({"version": 1, **figures}, indent=1) + "\n")
    return path


def read_report(path: Path) -> dict[str, Any] | None:
    """A JSON file of ours, or None if there is none."""
    try:
        report = json.loads(path.read_text(encoding="utf-8"))
        if report["version"] > 1:
            raise UsageError(f"{path}: a newer npu-dv wrote it; upgrade npu-dv")
    except FileNotFoundError:
        return None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise UsageError(f"{path}: it cannot be read ({error}); delete it") from error
    return dict(report)
