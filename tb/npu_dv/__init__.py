"""A cocotb verification environment for NPUs and their blocks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from npu_dv.inference.accelerator import Accelerator
    from npu_dv.kit.bench.bench import Bench
    from npu_dv.kit.bench.draw import Draw
    from npu_dv.kit.bench.driver_bench import DriverBench
    from npu_dv.kit.bench.host import Host
    from npu_dv.kit.bench.task import Task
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
    from npu_dv.kit.ports.host.region import Region
    from npu_dv.kit.ports.memory.axi4 import Axi4
    from npu_dv.kit.ports.memory.obi import Obi
    from npu_dv.kit.ports.memory.sram import Sram
    from npu_dv.kit.ports.pins import Pins
    from npu_dv.kit.ports.register_map import BitField, Register
    from npu_dv.kit.ports.static import Static
    from npu_dv.kit.ports.stream import Beats, Stream
    from npu_dv.kit.ports.systemrdl import read_systemrdl
    from npu_dv.kit.ports.traffic import MemoryTraffic, Stalls, Traffic
    from npu_dv.kit.ports.verilog import Verilog
    from npu_dv.operators.layers.limits import Limits
    from npu_dv.operators.layers.view import LayerView
    from npu_dv.operators.stimulus import OperatorStimulus
    from npu_models.numerics.layout import Field, Lanes, Layout

__all__ = [
    "Accelerator",
    "Apb",
    "Axi4",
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
    "DriverBench",
    "Exact",
    "Field",
    "Float",
    "Host",
    "Id",
    "Lanes",
    "LayerView",
    "Layout",
    "Limits",
    "Mask",
    "MemoryTraffic",
    "Obi",
    "OperatorStimulus",
    "Pearson",
    "Pins",
    "Region",
    "Register",
    "Scoreboard",
    "Signed",
    "Skip",
    "Sram",
    "Stalls",
    "Static",
    "Stream",
    "Task",
    "Timing",
    "Tolerance",
    "Traffic",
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
    "npu_dv.inference.accelerator": ("Accelerator",),
    "npu_dv.kit.bench.bench": ("Bench",),
    "npu_dv.kit.bench.draw": ("Draw",),
    "npu_dv.kit.bench.driver_bench": ("DriverBench",),
    "npu_dv.kit.bench.host": ("Host",),
    "npu_dv.kit.bench.task": ("Task",),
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
    "npu_dv.kit.ports.host.region": ("Region",),
    "npu_dv.kit.ports.memory.axi4": ("Axi4",),
    "npu_dv.kit.ports.memory.obi": ("Obi",),
    "npu_dv.kit.ports.memory.sram": ("Sram",),
    "npu_dv.kit.ports.pins": ("Pins",),
    "npu_dv.kit.ports.register_map": ("BitField", "Register"),
    "npu_dv.kit.ports.static": ("Static",),
    "npu_dv.kit.ports.stream": ("Beats", "Stream"),
    "npu_dv.kit.ports.systemrdl": ("read_systemrdl",),
    "npu_dv.kit.ports.traffic": ("MemoryTraffic", "Stalls", "Traffic"),
    "npu_dv.kit.ports.verilog": ("Verilog",),
    "npu_dv.operators.layers.limits": ("Limits",),
    "npu_dv.operators.layers.view": ("LayerView",),
    "npu_dv.operators.stimulus": ("OperatorStimulus",),
    "npu_models.numerics.layout": ("Field", "Lanes", "Layout"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'npu_dv' has no attribute {name!r}")
