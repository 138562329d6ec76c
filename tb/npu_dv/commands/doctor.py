"""Say which tools are in use, and how to mend what is missing."""

import argparse
import os
import sys
from importlib.metadata import version

from npu_dv.inference.runtimes.parent import HOW_TO_GET_TFLM, has_tflm
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.run import console
from npu_dv.kit.run.note import own_command
from npu_dv.kit.sim import conda, embedding
from npu_dv.kit.sim.channel import SETTING, channel, without_secrets
from npu_dv.kit.sim.simulators import SIMULATORS
from npu_dv.kit.sim.toolchain import PACKAGES, Toolchain, uses_system_tools
from npu_models.frontends.tflite import HOW_TO_GET_LITERT, is_readable

Row = tuple[str, str, str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def main(arguments: argparse.Namespace) -> int:
    library = embedding.own_library() or "this Python has none; conda-forge's stands in"
    data = os.environ.get("NPU_DV_DATA") or "NPU_DV_DATA is unset, so `make test` skips some tests"
    rows: list[Row] = [
        ("ok", "python", f"{sys.version.split()[0]}  {sys.executable}"),
        ("ok", "libpython", library),
        *(("ok", name, version(name)) for name in ("npu-dv", "cocotb", "cocotb-bus", "numpy")),
        _optional("LiteRT", "ai-edge-litert", "" if is_readable() else HOW_TO_GET_LITERT),
        _optional("TFLM", "tflite-micro", "" if has_tflm() else HOW_TO_GET_TFLM),
        ("ok", "RTL", str(paths.RTL)),
        ("ok", "cache", f"{paths.cache_folder()}  (NPU_DV_CACHE moves it)"),
        ("ok", "channel", f"{without_secrets(channel())}  ({SETTING} names a mirror)"),
        ("ok", "test data", data),
        *_tools(),
    ]
    for state, name, detail in rows:
        console.say(f"{state:8}{name:12}{detail}", "red" * (state == "MISSING"))
    return 3 if any(state == "MISSING" for state, _, _ in rows) else 0


def _optional(name: str, package: str, lack: str) -> Row:
    return ("absent", name, lack) if lack else ("ok", name, version(package))


def _tools() -> list[Row]:
    system = uses_system_tools()
    if not system and not conda.is_installed(PACKAGES):
        remedy = f"not fetched yet; run `{own_command()} setup`, or set NPU_DV_TOOLS=system"
        return [("MISSING", name, remedy) for name, each in SIMULATORS.items() if each.fetched]
    tools = Toolchain(None if system else conda.prefix_of(PACKAGES))
    rows = [("ok", "tools", "from PATH" if system else "pinned, from conda-forge")]
    for name, simulator in SIMULATORS.items():
        try:
            found = f"{simulator.version(tools)}  {tools.which(simulator.program)}"
            rows.append(("ok", name, found + "  (untested)" * (not simulator.tested)))
        except ToolError as error:
            if simulator.fetched:
                rows.append(("MISSING", name, str(error)))
            elif simulator.tested:
                rows.append(("ok", name, f"only for {simulator.language}: {error}"))
    make = tools.which("make")
    rows.append(("ok", "make", make) if make else ("MISSING", "make", "install GNU make"))
    return [*rows, ("ok", "ccache", tools.which("ccache") or "none; with it, rebuilds are faster")]
