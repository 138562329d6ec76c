"""Generates the VHDL that surrounds a design in a simulation. cocotb drives it a beat at a time."""

import re

from npu_dv.kit.ports.harness import HARNESS, expecting, latency_lines, per_beat_lines, wave_signals
from npu_dv.kit.ports.host.harness import vector_lines
from npu_dv.kit.ports.instance import SHELL
from npu_dv.kit.ports.verilog import part_of, vector
from npu_dv.kit.ports.vhdl.translation import Translation, identifier
from npu_dv.kit.ports.wiring import Wiring

_HEAD = f"""library ieee;
use ieee.std_logic_1164.all;
use work.npu_dv_pkg.all;
entity {HARNESS} is
  generic (waves_until : integer := -1; count_cycles : boolean := false);
end;
architecture harness of {HARNESS} is"""


def harness_source(wiring: Wiring, *, waves: bool) -> str:
    pins = wiring.module.pins.values()
    before, after = per_beat_lines(wiring), latency_lines(wiring)
    if wiring.design.is_hosted:
        before, after = vector_lines(wiring)
    lines = [*before, *(f"wire {vector(n.type.bits)}{n.wire};" for n in pins)]
    lines += [*wiring.declarations, *wiring.logic, *after]
    lines += wave_signals(wiring) * waves
    for pin in filter(wiring.drives, pins):
        for offset, bits, value in wiring.parts(pin):
            # Data comes a moment after the clock, however many deltas that loses on its way.
            delay = "" if re.search(r"\bclk\b", value) else "#1 "
            lines.append(
                f"assign {delay}{part_of(pin.wire, pin.type.bits, offset, bits)} = {value};"
            )
    glue = Translation(lines, from_zero={pin.wire for pin in pins if wiring.drives(pin)})
    ports = ", ".join(_connected(pin.wire, pin.wire, pin.type.bits) for pin in pins)
    instances = [f"shell: entity work.{SHELL} port map ({ports});", *_tracers(wiring) * waves]
    return "\n".join([_HEAD, *glue.declarations, "begin", *glue.statements, *instances, "end;\n"])


def _connected(port: str, signal: str, bits: int) -> str:
    return f"{port}{'(0)' * (bits == 1)} => {identifier(signal)}"


def _tracers(wiring: Wiring) -> list[str]:
    lines = [
        "u_waves: entity work.npu_dv_waves generic map (waves_until, count_cycles)",
        "  port map (clk, burst);",
    ]
    for index, each in expecting(wiring):
        bits = each.stream.data.bits
        ports = [f"{n} => {identifier(each.signal(n))}" for n in ("tvalid", "tready", "mismatch")]
        ports += [_connected(n, each.signal(n), bits) for n in ("tdata", "expected")]
        lines += [
            f"u_expected_{index}: entity work.npu_dv_expected generic map ({index}, {bits})",
            f"  port map (clk, burst, {', '.join(ports)});",
        ]
    return lines
