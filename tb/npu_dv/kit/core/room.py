"""Tells a full disk from a fault of the design. Tools report one as the other, or not at all."""

import errno
import os
import re
import resource
import shutil
import tempfile
from pathlib import Path

from npu_dv.kit.core.errors import ToolError

LEAST_ROOM = 1 << 18
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_TOLD = re.compile("|".join([*map(os.strerror, NO_ROOM), "File size limit exceeded"]))


def no_room(place: object, cause: object) -> ToolError:
    return ToolError(
        f"{place}: {cause}; make room, or move the work with --build-dir, TMPDIR or NPU_DV_CACHE"
    )


def require_room(folder: Path, printed: str = "") -> None:
    """For when a tool has worked in `folder`, and before its files there are removed.

    `printed` is what it said, if it failed.
    """
    if told := _TOLD.search(printed):
        raise no_room(folder, told[0])
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    files = folder.rglob("*") if limit != resource.RLIM_INFINITY else ()
    if any(each.is_file() and each.lstat().st_size == limit for each in files):
        raise no_room(folder, f"a file has reached `ulimit -f`, {limit:,} bytes")
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:  # which also meets a quota
            trial.write(bytes(LEAST_ROOM if limit < 0 else min(LEAST_ROOM, limit)))
    except OSError as error:
        raise no_room(folder, error.strerror) from error


def watch_room(folder: Path) -> None:
    """The same, and quick enough to ask all the time."""
    if shutil.disk_usage(folder).free < LEAST_ROOM or (
        resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY
    ):
        require_room(folder)
