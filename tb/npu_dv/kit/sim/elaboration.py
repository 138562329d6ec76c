"""How a design's sources reach each compiler, and what ports its top module turns out to have."""

import re
from pathlib import Path

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design, port_mismatch
from npu_dv.kit.sim.toolchain import Simulator

# Written into the build folder. Icarus has no flag for a language per file, but a directive works.
SUPPORT_FILES = {
    "timescale.f": "+timescale+1ns/1ps\n",
    "begin_verilog.v": '`begin_keywords "1364-2005"\n',
    "end_verilog.v": "`end_keywords\n",
}


def source_arguments(design: Design, simulator: Simulator) -> list[str]:
    """A .v file is read as Verilog-2005, in which words such as `bit` are ordinary names."""
    arguments = [f"-I{folder}" for folder in design.include_folders]
    arguments += [f"-D{name}={value}" for name, value in design.defines.items()]
    sources = [str(source) for source in design.sources]
    if simulator.name == "verilator":
        return [*arguments, "+1364-2005ext+v", *sources]
    for source in sources:
        plain = source.endswith(".v")
        arguments += ["begin_verilog.v", source, "end_verilog.v"] if plain else [source]
    return arguments


def ports_command(design: Design, simulator: Simulator) -> list[str]:
    """Elaborates the top module alone."""
    if simulator.name == "icarus":
        command = ["iverilog", "-g2012", "-s", design.top, "-o", "ports.vvp", "-f", "timescale.f"]
        command += [f"-P{design.top}.{name}={value:d}" for name, value in design.parameters.items()]
    else:
        command = ["verilator", "--cc", "--timing", "-O0", "--timescale", "1ns/1ps", "--quiet"]
        command += ["-Wno-fatal", "-Wno-lint", "-Wno-style", "-Mdir", "ports", "--prefix", "Vports"]
        command += ["--top-module", design.top]
        command += [f"-G{name}={value:d}" for name, value in design.parameters.items()]
    return command + source_arguments(design, simulator)


def require_ports(design: Design, simulator: Simulator, folder: Path) -> None:
    """Compilers only warn of a wrong width, and pad or cut the bus."""
    ports = _read_ports(design.top, simulator, folder)
    found = {name: bits for name, (bits, _) in ports.items()}
    wanted = design.ports | {name: found.get(name, 1) for name in design.tied}
    if any(found.get(name) != bits for name, bits in wanted.items()):
        raise UsageError(port_mismatch(design.top, wanted, found))
    if loose := [name for name, (_, is_input) in ports.items() if is_input and name not in wanted]:
        raise UsageError(
            f"{design.top}: nothing drives the input {', '.join(loose)}; describe it as part of a "
            f'stream, or give it a constant with tied={{"{loose[0]}": 0}}'
        )


def _read_ports(top: str, simulator: Simulator, folder: Path) -> dict[str, tuple[int, bool]]:
    """Each port's bits, and whether it is an input."""
    if simulator.name == "icarus":
        scopes = (folder / "ports.vvp").read_text(errors="replace").split(" .scope ")
        scope = next(text for text in scopes if text.startswith(f'module, "{top}" "{top}"'))
        listed = re.findall(r'\.port_info \d+ /(\w+) (\d+) "(.*)"', scope)
        return {name: (int(bits), way == "INPUT") for way, bits, name in listed}
    header = (folder / "ports" / "Vports.h").read_text()
    listed = re.findall(r"VL_(IN|OUT|INOUT)(?:8|16|64|W)?\(&(\w+),(\d+),(\d+)", header)
    return {
        _unmangled(name): (abs(int(high) - int(low)) + 1, way == "IN")
        for way, name, high, low in listed
    }


def _unmangled(name: str) -> str:
    """Verilator prefixes C++ keywords, and writes awkward characters in hexadecimal."""
    plain = name.removeprefix("__SYM__")
    return re.sub(r"__0([0-9A-Fa-f]{2})", lambda code: chr(int(code[1], 16)), plain)
