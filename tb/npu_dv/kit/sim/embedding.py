"""The settings with which a simulator loads cocotb and this Python."""

import os
import sys
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

import cocotb_tools.config
import find_libpython

from npu_dv.kit.sim import conda

# Debian's python3, among others, comes without the shared library that a simulator must load.
SPARE_PYTHON = (f"python={sys.version_info.major}.{sys.version_info.minor}",)


def own_library() -> str | None:
    return os.environ.get("LIBPYTHON_LOC") or find_libpython.find_libpython() or None


def python_entry_point() -> str:
    """What cocotb's `pygpi_entry_point` gives, which loads cocotb and pytest to find one file."""
    module = PathFinder.find_spec("simulator", [str(cocotb_tools.config.libs_dir.parent)])
    assert module and module.origin
    return f"{Path(module.origin).resolve()},initialize"


@cache
def embedding_environment() -> dict[str, str]:
    settings = {"PYGPI_PYTHON_BIN": sys.executable}
    search_path = [os.path.abspath(entry) for entry in sys.path]  # noqa: PTH100 - keeps symlinks
    library = own_library()
    if library is None:
        prefix = conda.install(SPARE_PYTHON)
        library = str(next((prefix / "lib").glob("libpython3.*.so*")))
        settings = {"PYGPI_PYTHON_BIN": str(prefix / "bin" / "python3"), "PYTHONHOME": str(prefix)}
        standard = (f"{sys.base_prefix}/lib", f"{sys.base_exec_prefix}/lib")
        search_path = [p for p in search_path if "-packages" in p or not p.startswith(standard)]
    libraries = [
        str(cocotb_tools.config.libs_dir),
        *filter(None, [os.environ.get("LD_LIBRARY_PATH")]),
    ]
    return settings | {
        "GPI_USERS": f"{library};{python_entry_point()}",
        "PYTHONPATH": os.pathsep.join(search_path),
        "LD_LIBRARY_PATH": os.pathsep.join(libraries),
        # Each simulator gets one core; and rewriting assertions would double its start-up time.
        "OPENBLAS_NUM_THREADS": "1",
        "COCOTB_REWRITE_ASSERTION_FILES": "",
        # Or each exchange would fault its arrays' pages in anew.
        "MALLOC_MMAP_THRESHOLD_": str(4 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(16 << 20),
        "TOPLEVEL_LANG": "verilog",
        "NO_COLOR": "1",
    }
