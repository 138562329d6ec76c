"""A cocotb verification environment for an NPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from npu_dv.axis.per_beat import AxisMonitor, AxisSink, AxisSource
    from npu_dv.axis.stream import Beats, Stream
    from npu_dv.axis.traffic import Stalls
    from npu_dv.design import Design
    from npu_dv.failure import CheckError
    from npu_dv.matching import Exact, Pearson, Tolerance, Ulps
    from npu_dv.scoreboard import Scoreboard
    from npu_models.layout import Field, Lanes, Layout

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
    "npu_dv.axis.per_beat": ("AxisMonitor", "AxisSink", "AxisSource"),
    "npu_dv.axis.stream": ("Beats", "Stream"),
    "npu_dv.axis.traffic": ("Stalls",),
    "npu_dv.design": ("Design",),
    "npu_dv.failure": ("CheckError",),
    "npu_dv.matching": ("Exact", "Pearson", "Tolerance", "Ulps"),
    "npu_dv.scoreboard": ("Scoreboard",),
    "npu_models.layout": ("Field", "Lanes", "Layout"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'npu_dv' has no attribute {name!r}")
