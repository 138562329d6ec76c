"""A cocotb verification environment for an NPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from npu_dv.kit.check.rules import Exact, Pearson, Tolerance, Ulps
    from npu_dv.kit.check.scoreboard import Scoreboard
    from npu_dv.kit.core.failure import CheckError
    from npu_dv.kit.ports.design import Design
    from npu_dv.kit.ports.drivers import AxisMonitor, AxisSink, AxisSource
    from npu_dv.kit.ports.stream import Beats, Stream
    from npu_dv.kit.ports.traffic import Stalls
    from npu_models.numerics.layout import Field, Lanes, Layout

__all__ = [
    "AxisMonitor",
    "AxisSink",
    "AxisSource",
    "Beats",
    "CheckError",
    "Design",
    "Exact",
    "Field",
    "Lanes",
    "Layout",
    "Pearson",
    "Scoreboard",
    "Stalls",
    "Stream",
    "Tolerance",
    "Ulps",
]

# Loaded on first use, as importing cocotb would slow every command and every pytest run.
_HOMES = {
    "npu_dv.kit.ports.drivers": ("AxisMonitor", "AxisSink", "AxisSource"),
    "npu_dv.kit.ports.stream": ("Beats", "Stream"),
    "npu_dv.kit.ports.traffic": ("Stalls",),
    "npu_dv.kit.ports.design": ("Design",),
    "npu_dv.kit.core.failure": ("CheckError",),
    "npu_dv.kit.check.rules": ("Exact", "Pearson", "Tolerance", "Ulps"),
    "npu_dv.kit.check.scoreboard": ("Scoreboard",),
    "npu_models.numerics.layout": ("Field", "Lanes", "Layout"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'npu_dv' has no attribute {name!r}")
