"""The cache of builds: its size limit, and the leases that keep what is in use.

An entry is a folder. Its users hold a shared lock on a file in it, and only the holder of the
exclusive lock may remove it. A lock ends with its process, however that ends.
"""

import fcntl
import hashlib
import os
import re
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError

LIMIT_VARIABLE, USUAL_LIMIT = "NPU_DV_CACHE_LIMIT", "4G"
MOST_ENTRIES = 500
KINDS = ("builds", "headers", "shipped", "proofs")
_LEASE = "in_use"
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


def limit() -> int:
    """In bytes."""
    text = os.environ.get(LIMIT_VARIABLE) or USUAL_LIMIT
    if not (size := re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?) ?([KMGT]?)(I?B)?\s*", text.upper())):
        raise UsageError(f"{LIMIT_VARIABLE} is {text!r}; give a size such as 500M or 20G")
    return int(float(size[1]) * _UNITS[size[2]])


def name_for(ingredients: object) -> str:
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()[:20]


def entry(kind: str, name: str) -> Path:
    return paths.cache_folder() / kind / name


def compiler_cache() -> Path:
    """ccache's, which is one entry."""
    return paths.cache_folder() / "ccache"


def compiler_cache_limit() -> dict[str, str]:
    """ccache keeps to a quarter by itself, so that it seldom has to go as a whole."""
    return {"CCACHE_MAXSIZE": f"{max(1, limit() >> 12)}Ki"}


class Lease:
    """Makes an entry's folder, and keeps it for as long as this object lives."""

    def __init__(self, folder: Path) -> None:
        self._lock: int | None = None
        while self._lock is None:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = _locked(folder, fcntl.LOCK_SH)
        os.utime(self._lock)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    __del__ = __exit__


def _locked(folder: Path, how: int) -> int | None:
    """None if it is in use, or has just been removed."""
    try:
        lock = os.open(folder / _LEASE, os.O_RDWR | os.O_CREAT, 0o666)
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(lock, how)
        if os.path.samestat(os.fstat(lock), (folder / _LEASE).stat()):
            return lock
    os.close(lock)
    return None


def sizes() -> dict[Path, int]:
    """Each entry's bytes, from the one that has been unused for longest."""
    folders = [each for kind in KINDS for each in entry(kind, "").glob("*/")]
    folders += [compiler_cache()] * compiler_cache().is_dir()
    own = (each for each in folders if not each.is_symlink())  # a link leads to someone else's
    return {each: _size(each) for each in sorted(own, key=_last_use)}


def _last_use(folder: Path) -> float:
    with suppress(OSError):
        return (folder / _LEASE).stat().st_mtime
    return 0


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # another run is at work there
                total += os.lstat(f"{parent}/{name}").st_size
    return total


def prune() -> None:
    """Removes the least recently used until the rest is within the limit, or all in use."""
    found, most = sizes(), limit()
    total, count = sum(found.values()), len(found)
    for folder, size in found.items():
        if (total > most or count > MOST_ENTRIES) and _remove(folder):
            total, count = total - size, count - 1


def clear() -> None:
    """Removes all that is not in use."""
    for folder in sizes():
        _remove(folder)


def _remove(folder: Path) -> bool:
    lock = _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    if lock is None:
        return False
    # It leaves in one step, so nobody finds half of it. If we are killed, the next run goes on.
    doomed = entry(KINDS[0], f"removed-{uuid.uuid4().hex}")
    try:
        doomed.parent.mkdir(exist_ok=True)
        folder.rename(doomed)
    finally:
        os.close(lock)
    shutil.rmtree(doomed, ignore_errors=True)
    return True
