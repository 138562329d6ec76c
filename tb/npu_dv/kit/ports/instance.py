"""The design's instance as HDL, and a shell of plain vectors for tools that take no other ports."""

import re
from collections.abc import Mapping

from npu_dv.kit.ports.design import VERILOG
from npu_dv.kit.ports.rtl_types import InterfacePort, RtlType
from npu_dv.kit.ports.verilog import overrides, part_of, vector
from npu_dv.kit.ports.wiring import Wiring

SHELL = "npu_dv_shell"
# The port that chooses a netlist's mutants: a bit for each in simulation, a number in a claim
SELECTOR, SELECTOR_BITS = "npu_dv_mutant", 16


def signal_lines(wiring: Wiring, visible: str = "") -> list[str]:
    """Declares each channel's signals."""
    return [
        f"logic {vector(bits)}{channel.signal(signal)}{visible};"
        for channel in wiring.channels.values()
        for signal, bits in channel.stream.widths.items()
    ]


def instance_lines(wiring: Wiring, *, netlist: bool = False, selector: str = "") -> list[str]:
    """The design as `dut`, on clk, rst_n and the channels' signals. A netlist is of `flat_top`."""
    pins = wiring.module.pins.values()
    lines = [f"wire {vector(pin.type.bits)}{pin.wire};" for pin in pins if not wiring.drives(pin)]
    values = {pin.name: wiring.driver(pin) if wiring.drives(pin) else pin.wire for pin in pins}
    if not netlist and wiring.module.language == VERILOG:  # Verilog sees VHDL only as a netlist
        return [*lines, *wiring.declarations, *wiring.logic, *_instance(wiring, values)]
    plain = is_plain(wiring)
    ports = {pin.name if plain else pin.wire: values[pin.name] for pin in pins}
    ports |= {SELECTOR: selector} if selector else {}
    return [
        *lines,
        *wiring.declarations,
        *wiring.logic,
        _connected(f"{flat_top(wiring)} dut", ports),
    ]


def _connected(head: str, ports: Mapping[str, str]) -> str:
    return f"{head} (" + ",".join(f"\n    .{n}({value})" for n, value in ports.items()) + ");"


def _instance(wiring: Wiring, values: Mapping[str, str]) -> list[str]:
    design, module, lines = wiring.design, wiring.module, []
    ports = {each.name: f"bus_{each.name}" for each in module.interfaces}
    for each in module.interfaces:
        lines += _interface(wiring, each, values)
    for pin in module.pins.values():
        value, inside = values[pin.name], "." in pin.name
        if pin.direction == "shared":
            continue
        if not inside and not pin.type.unpacked and not pin.type.choices:
            ports[pin.name] = value
            continue
        signal = f"bus_{pin.name}" if inside else ports.setdefault(pin.name, f"typed_{pin.name}")
        lines += [] if inside else [_declaration(pin.type, signal)]
        if wiring.drives(pin) and pin.type.unpacked and value != pin.wire:
            lines.append(f"wire {vector(pin.type.bits)}{pin.wire} = {value};")
            value = pin.wire
        for path, offset, kind in pin.type.leaves(signal):
            bits = part_of(value, pin.type.bits, offset, kind.bits)
            if kind.choices and not kind.declaration.endswith("]") and wiring.drives(pin):
                bits = f"{kind.declaration}'({bits})"
            lines.append(
                f"assign {path} = {bits};" if wiring.drives(pin) else f"assign {bits} = {path};"
            )
    return [*lines, _connected(f"{design.top} {overrides(design.parameters)}dut", ports)]


def _interface(wiring: Wiring, port: InterfacePort, values: Mapping[str, str]) -> list[str]:
    """All the elements of an array share one clock and reset."""
    own = {
        name.rpartition(".")[2]: values[name]
        for name, pin in wiring.module.pins.items()
        if pin.direction == "shared" and re.match(rf"{re.escape(port.name)}[.\[]", name)
    }
    parameters = overrides(wiring.design.interface_parameters(port.name))
    return [_connected(f"{port.definition} {parameters}bus_{port.name} {port.dimensions}", own)]


def _declaration(kind: RtlType, name: str) -> str:
    while kind.unpacked and kind.element:
        name, kind = f"{name} [{kind.bounds[0]}:{kind.bounds[1]}]", kind.element
    return f"{kind.declaration} {name};"


def is_plain(wiring: Wiring) -> bool:
    """Whether the top needs no shell to be a tool's top."""
    numbers = all(type(n) is int and abs(n) < 2**31 for n in wiring.design.parameters.values())
    packed = not any(pin.type.unpacked for pin in wiring.module.pins.values())
    return numbers and packed and not wiring.module.interfaces and wiring.module.language == VERILOG


def flat_top(wiring: Wiring) -> str:
    return wiring.design.top if is_plain(wiring) else SHELL


def shell_source(wiring: Wiring) -> str:
    pins = wiring.module.pins.values()
    ports = ",\n".join(
        f"  {'input' if wiring.drives(pin) else 'output'} wire {vector(pin.type.bits)}{pin.wire}"
        for pin in pins
    )
    body = "\n".join(_instance(wiring, {pin.name: pin.wire for pin in pins}))
    return f"module {SHELL} (\n{ports});\n{body}\nendmodule\n"
