"""How a design's sources reach each compiler."""

from npu_dv.kit.ports.design import Design
from npu_dv.kit.sim.toolchain import Simulator

# Written into the build folder. Icarus has no flag for a language per file, but a directive works.
SUPPORT_FILES = {
    "timescale.f": "+timescale+1ns/1ps\n",
    "begin_verilog.v": '`begin_keywords "1364-2005"\n',
    "end_verilog.v": "`end_keywords\n",
}


def source_arguments(design: Design, simulator: Simulator) -> list[str]:
    arguments = [f"-I{folder}" for folder in design.include_folders]
    arguments += [f"-D{name}={value}" for name, value in design.defines.items()]
    sources = [str(source) for source in design.sources]
    if simulator.name == "verilator":
        return [*arguments, *["+1364-2005ext+v"] * (not design.system_verilog), *sources]
    for source in sources:
        plain = design.is_verilog_2005(source)
        arguments += ["begin_verilog.v", source, "end_verilog.v"] if plain else [source]
    return arguments
