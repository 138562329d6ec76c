"""Installs conda-forge packages in the user's cache, safely against interruption and rivals."""

import asyncio
import hashlib
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.core.room import require_room

_COMPLETE = ".npu-dv-complete"


def prefix_of(packages: Sequence[str]) -> Path:
    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:10]
    return paths.cache_folder() / "tools" / digest


def is_installed(packages: Sequence[str]) -> bool:
    return (prefix_of(packages) / _COMPLETE).exists()


def install(packages: Sequence[str]) -> Path:
    """Returns the prefix that holds them."""
    prefix = prefix_of(packages)
    if is_installed(packages):
        return prefix
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if not is_installed(packages):
                print(f"Fetching {', '.join(packages)} from conda-forge, once ...", file=sys.stderr)
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_solve_and_install(packages, prefix))
                (prefix / _COMPLETE).touch()
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            place = error.filename or prefix
            raise ToolError(f"{place}: {error.strerror}; set NPU_DV_CACHE elsewhere") from error
        raise
    except Exception as error:  # rattler's errors share no base class
        require_room(prefix.parent, str(error))
        raise ToolError(
            f"could not install {packages[0]} in {prefix}: {error}\nCheck the network and the free "
            "space and run again, or set NPU_DV_TOOLS=system to use the tools on PATH."
        ) from error
    return prefix


async def _solve_and_install(packages: Sequence[str], prefix: Path) -> None:
    import rattler  # slow to import, and needed once

    downloads = paths.cache_folder() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        list(packages),
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, prefix, downloads / "packages", show_progress=sys.stderr.isatty()
    )
