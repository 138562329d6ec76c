"""Tells whether files have been written since some moment, even if the edit was undone."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path


class Stamps:
    """Take them before anything reads the files."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._taken = {each: _stamp(each) for each in files}

    @property
    def digests(self) -> dict[str, str]:
        return {str(path): digest for path, (_, digest) in self._taken.items()}

    def changed(self) -> list[Path]:
        return [path for path, stamp in self._taken.items() if _stamp(path) != stamp]


def _stamp(path: Path) -> tuple[object, str]:
    """No program can set a ctime back. The text counts too, as that clock is coarse."""
    try:
        states = [(each.st_ino, each.st_ctime_ns) for each in (os.lstat(path), path.stat())]
        return states, hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return None, "absent"
