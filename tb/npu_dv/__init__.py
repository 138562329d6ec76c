"""A cocotb verification environment for NPUs and their blocks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from npu_dv.kit.bench.bench import Bench
    from npu_dv.kit.bench.draw import Draw
    from npu_dv.kit.bench.tests import Skip, test
    from npu_dv.kit.bench.timing import Timing
    from npu_dv.kit.bench.waiver import Waiver
    from npu_dv.kit.check.bins import Bins
    from npu_dv.kit.check.rules import Exact, Pearson, Tolerance, Ulps, Within
    from npu_dv.kit.check.scoreboard import Scoreboard
    from npu_dv.kit.core.failure import CheckError
    from npu_dv.kit.ports.apb import Apb
    from npu_dv.kit.ports.axi_lite import AxiLite
    from npu_dv.kit.ports.axi_stream import AxiStream
    from npu_dv.kit.ports.design import Design
    from npu_dv.kit.ports.drivers import AxisMonitor, AxisSink, AxisSource
    from npu_dv.kit.ports.fields import Float, Id, Mask, Signed, Unsigned
    from npu_dv.kit.ports.pins import Pins
    from npu_dv.kit.ports.register_map import BitField, Register
    from npu_dv.kit.ports.static import Static
    from npu_dv.kit.ports.stream import Beats, Stream
    from npu_dv.kit.ports.systemrdl import read_systemrdl
    from npu_dv.kit.ports.traffic import Stalls
    from npu_dv.kit.ports.verilog import Verilog
    from npu_dv.operators.stimulus import OperatorStimulus
    from npu_models.numerics.layout import Field, Lanes, Layout

__all__ = [
    "Apb",
    "AxiLite",
    "AxiStream",
    "AxisMonitor",
    "AxisSink",
    "AxisSource",
    "Beats",
    "Bench",
    "Bins",
    "BitField",
    "CheckError",
    "Design",
    "Draw",
    "Exact",
    "Field",
    "Float",
    "Id",
    "Lanes",
    "Layout",
    "Mask",
    "OperatorStimulus",
    "Pearson",
    "Pins",
    "Register",
    "Scoreboard",
    "Signed",
    "Skip",
    "Stalls",
    "Static",
    "Stream",
    "Timing",
    "Tolerance",
    "Ulps",
    "Unsigned",
    "Verilog",
    "Waiver",
    "Within",
    "read_systemrdl",
    "test",
]

# Loaded on first use, as importing cocotb would slow every command and every pytest run.
_HOMES = {
    "npu_dv.kit.bench.bench": ("Bench",),
    "npu_dv.kit.bench.draw": ("Draw",),
    "npu_dv.kit.bench.tests": ("Skip", "test"),
    "npu_dv.kit.bench.timing": ("Timing",),
    "npu_dv.kit.bench.waiver": ("Waiver",),
    "npu_dv.kit.check.bins": ("Bins",),
    "npu_dv.kit.check.rules": ("Exact", "Pearson", "Tolerance", "Ulps", "Within"),
    "npu_dv.kit.check.scoreboard": ("Scoreboard",),
    "npu_dv.kit.core.failure": ("CheckError",),
    "npu_dv.kit.ports.apb": ("Apb",),
    "npu_dv.kit.ports.axi_lite": ("AxiLite",),
    "npu_dv.kit.ports.axi_stream": ("AxiStream",),
    "npu_dv.kit.ports.design": ("Design",),
    "npu_dv.kit.ports.drivers": ("AxisMonitor", "AxisSink", "AxisSource"),
    "npu_dv.kit.ports.fields": ("Float", "Id", "Mask", "Signed", "Unsigned"),
    "npu_dv.kit.ports.pins": ("Pins",),
    "npu_dv.kit.ports.register_map": ("BitField", "Register"),
    "npu_dv.kit.ports.static": ("Static",),
    "npu_dv.kit.ports.stream": ("Beats", "Stream"),
    "npu_dv.kit.ports.systemrdl": ("read_systemrdl",),
    "npu_dv.kit.ports.traffic": ("Stalls",),
    "npu_dv.kit.ports.verilog": ("Verilog",),
    "npu_dv.operators.stimulus": ("OperatorStimulus",),
    "npu_models.numerics.layout": ("Field", "Lanes", "Layout"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'npu_dv' has no attribute {name!r}")
