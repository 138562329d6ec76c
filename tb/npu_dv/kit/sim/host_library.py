"""Compiles the host once, as a library that any simulator's Python can load."""

import subprocess
from pathlib import Path

from filelock import FileLock

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.core.room import require_room
from npu_dv.kit.ports.host.core import SOURCES
from npu_dv.kit.sim import cache
from npu_dv.kit.sim.toolchain import Toolchain, toolchain

# It brings its own C++ library, as the simulator may have loaded an older one.
_FLAGS = ("-std=c++17", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-static-libstdc++")
_FLAGS_TO_LINK = ("-static-libgcc", "-Wl,--exclude-libs,ALL")


def host_library(tools: Toolchain) -> tuple[Path, cache.Lease]:
    compiler = compiler_in(tools) or compiler_in(tools := toolchain())
    if compiler is None:
        raise ToolError("a design with a driver or a memory port needs g++; install it")
    texts = [each.read_bytes() for each in sorted(SOURCES.iterdir())]
    home = cache.entry("builds", f"host-{cache.name_for([compiler, _FLAGS, texts])}")
    library, lease = home / "host.so", cache.Lease(home)
    with FileLock(home / "building"):
        if not library.exists():
            with paths.written_whole(library) as scratch:
                done = subprocess.run(
                    [compiler, *_FLAGS, SOURCES / "host.cpp", *_FLAGS_TO_LINK, "-o", scratch],
                    env=tools.environment() | {"TMPDIR": str(home)},
                    capture_output=True,
                    text=True,
                    errors="replace",
                )
                require_room(home, done.stderr if done.returncode else "")
                if done.returncode:
                    raise ToolError(f"compiling the host failed:\n{done.stderr[-2000:]}")
    return library, lease


def compiler_in(tools: Toolchain) -> str | None:
    """conda's has the machine's name before its own."""
    pinned = sorted((tools.prefix / "bin").glob("*-g++")) if tools.prefix else []
    return str(pinned[0]) if pinned else tools.which("g++")
