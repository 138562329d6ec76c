"""Generates the SystemVerilog that surrounds a design in a simulation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.instance import instance_lines, signal_lines
from npu_dv.kit.ports.records import record_columns
from npu_dv.kit.ports.verilog import joined, vector
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.layout import Slot

HARNESS = "npu_dv_harness"
WRITABLE = " /*verilator public_flat_rw*/"
_HDL = Path(__file__).resolve().parent / "hdl"
TRANSACTORS = tuple(
    _HDL / f"npu_dv_{name}.sv" for name in ("pkg", "checker", "source", "sink", "control")
)
TRACERS = (_HDL / "npu_dv_waves.sv", _HDL / "npu_dv_expected.sv")
RECORDS = _HDL / "npu_dv_records.cpp"
# In bulk, Verilator's clock comes from sim/main.cpp.
_CLOCKED_HEAD = f"""`ifdef VERILATOR
module {HARNESS}(input logic clk, output logic busy);
`else
module {HARNESS};
  logic clk = 0, busy;
  initial forever begin
    wait (busy);
    #5 clk = 1;
    #5 clk = 0;
  end
`endif"""


def checked_channels(wiring: Wiring) -> list[Channel]:
    """What the bulk harness checks, in the order of its `violations` bits."""
    inner = (
        Channel(
            f"dut.{path}.{stream.prefix}", replace(stream, prefix=f"{path}.{stream.prefix}"), False
        )
        for path, stream in wiring.design.inner_streams
    )
    return [*wiring.channels.values(), *inner]


def harness_source(wiring: Wiring, *, bulk: bool, mutants: int = 0) -> str:
    """With `bulk` the harness holds the transactors; without, cocotb drives its signals."""
    lines = ["logic rst_n;", *signal_lines(wiring)] if bulk else per_beat_lines(wiring)
    lines += mutant_lines(mutants)
    if not bulk:  # Icarus leaves out a signal that no HDL uses
        used = [n.signal(each) for n in wiring.channels.values() for each in n.stream.widths]
        lines.append(f"wire every_signal = ^{joined(used)};")
    lines += instance_lines(wiring, netlist=mutants > 0, selector="mutant_q" * (mutants > 0))
    lines += tracer_lines(wiring) + (_transactors(wiring) if bulk else latency_lines(wiring))
    head = _CLOCKED_HEAD if bulk else f"module {HARNESS};"
    body = "".join(f"  {line}\n" for line in lines)
    return f"`timescale 1ns / 1ps\n{head}\n{body}endmodule\n"


def mutant_lines(mutants: int) -> list[str]:
    """Through a register, or Verilator would settle the whole netlist at every call from Python."""
    return [
        f"logic [{mutants}:0] mutant{WRITABLE}, mutant_q = 0;",
        "always @(posedge clk) mutant_q <= mutant;",
    ] * (mutants > 0)


def per_beat_lines(wiring: Wiring) -> list[str]:
    """Declares what cocotb drives and watches."""
    timed = (each.signal("mistimed") for each in wiring.sinks if each.latency_error)
    bits = [f"logic {name}{WRITABLE};" for name in ("clk", "rst_n", *timed)]
    return [*bits, *signal_lines(wiring, WRITABLE)]


def latency_lines(wiring: Wiring) -> list[str]:
    timed = (each for each in wiring.sinks if each.latency_error)
    return [f"assign {each.signal('mistimed')} = {each.latency_error};" for each in timed]


class FieldSignal(NamedTuple):
    """One lane of one field, for waves."""

    name: str
    bus: str
    slot: Slot
    lane: int


def field_signals(channel: Channel) -> Iterator[FieldSignal]:
    stream, side = channel.stream, "in" if channel.is_source else "out"
    buses = [(side, channel.seen_data, stream.data), (side, "tuser", stream.user)]
    buses += [("expected", "expected", stream.data)] * has_expected(channel)
    implied = {each.name for each in channel.operands if each.implied}
    for prefix, bus, layout in buses:
        for name, slot in layout.slots.items():
            owner = f"{channel.name}_" * (channel.configures or name in implied)
            if not (owner or channel.scored):  # a driver's ports may share a field's name
                owner = channel.name.removesuffix(f"_{side}") + "_"
            for lane in range(slot.count):
                signal = f"{prefix}_{owner}{name}" + f"_{lane}" * (slot.count > 1)
                yield FieldSignal(signal, channel.signal(bus), slot, lane)


def has_expected(channel: Channel) -> bool:
    """Where ids may overtake each other, no one beat is the next."""
    has_ids = any(each.kind == "id" for each in channel.operands)
    return channel.scored and not channel.is_source and not has_ids


def expecting(wiring: Wiring) -> list[tuple[int, Channel]]:
    """The sinks whose expected beats are traced, each with its place among all."""
    return [(index, each) for index, each in enumerate(wiring.sinks) if has_expected(each)]


def wave_signals(wiring: Wiring) -> list[str]:
    """Those of the tracers, and one for each lane of each field."""
    lines, wrong = ["logic [31:0] burst;"], ["1'b0"]
    for _, each in expecting(wiring):
        wrong.append(each.signal("mismatch"))
        lines.append(f"logic {vector(each.stream.data.bits)}{each.signal('expected')};")
        lines.append(f"logic {wrong[-1]};")
    lines.append(f"wire mismatch = {' || '.join(wrong)};")
    signals = {n.name: n for each in wiring.channels.values() for n in field_signals(each)}
    for name, bus, slot, lane in signals.values():
        bits = slot.field.bits
        lines.append(f"wire {vector(bits)}{name} = {bits}'({bus} >> {slot.offsets[lane]});")
    return lines


def tracer_lines(wiring: Wiring) -> list[str]:
    lines = [*wave_signals(wiring), "npu_dv_waves u_waves (.clk, .burst_o(burst));"]
    for index, each in expecting(wiring):
        bits, name = each.stream.data.bits, each.name
        lines += [
            f"npu_dv_expected #({index}, {bits}) u_expected_{index} (.clk, .burst,",
            f"  .tvalid({name}_tvalid), .tready({name}_tready), .tdata({name}_tdata),",
            f"  .expected({name}_expected), .mismatch({name}_mismatch));",
        ]
    return ["`ifdef NPU_DV_WAVES", *lines, "`endif"]


def _transactors(wiring: Wiring) -> list[str]:
    sources, sinks, watched = wiring.sources, wiring.sinks, checked_channels(wiring)
    handshakes = ", ".join(
        f".{side}_{signal}({joined([each.signal(f't{signal}') for each in channels])})"
        for side, channels in (("source", sources), ("sink", sinks))
        for signal in ("valid", "ready")
    )
    lines = [
        "npu_dv_pkg::phase_t phase;",
        f"logic [{3 * len(watched) - 1}:0] broken_rules;",
        "logic [31:0] cycle;",
        f"logic [{len(sources) - 1}:0] source_empty;",
        f"logic [{len(sinks) - 1}:0] none_due, one_due;",
        f"npu_dv_control #({len(sources)}, {len(sinks)}, {len(watched)})",
        f"  u_control ({handshakes}, .*);",
    ]
    for n, each in enumerate(sources):
        lines += [
            f"npu_dv_source #(.INDEX({n}), {_call_bits(sources)}, {_sizes(each)},",
            f"  .KEEP({each.stream.keep:d}), .POISON({each.poison:d})) u_source_{n} (.clk, .rst_n,",
            f"  .phase, .cycle, .empty(source_empty[{n}]), {_ports(each, driven=True)});",
        ]
    for n, each in enumerate(sinks):
        lines += [
            f"npu_dv_sink #(.INDEX({n}), {_call_bits(sinks)}, {_sizes(each)},",
            f"  .STALLS({each.stalls:d})) u_sink_{n} (.clk, .phase, .cycle,",
            f"  .none_due(none_due[{n}]), .one_due(one_due[{n}]), {_ports(each)});",
        ]
    for n, each in enumerate(watched):
        inside = each.name.rpartition(".")[0]
        reset = f"{inside}.{wiring.design.reset}" if inside else "rst_n"
        # Inside a design, a stream without tkeep may carry X in lanes that nothing reads.
        known, late = not inside or each.stream.keep, each.latency_error or "1'b0"
        rules = f".KNOWN_DATA({known:d}), .STABLE({each.stable:d}), .QUIET({each.quiet_in_reset:d})"
        lines += [
            f"npu_dv_checker #({_sizes(each)}, {rules}) u_checker_{n} (.clk, .rst_n({reset}),",
            f"  .mistimed({late}), .broken(broken_rules[{3 * n}+:3]), {_ports(each)});",
        ]
    for n, probe in enumerate(wiring.design.probes):
        ports = ", ".join(f".{port}({signal})" for port, signal in probe.ports.items())
        lines.append(f"{probe.source.stem} u_probe_{n} (.clk, .phase, {ports});")
    return lines


def _sizes(channel: Channel) -> str:
    return f".DATA_BITS({channel.stream.data.bits}), .USER_BITS({channel.stream.user.bits})"


def _ports(channel: Channel, *, driven: bool = False) -> str:
    absent = {"tuser": "1'b0", "tkeep": f"{{{channel.stream.data.bytes}{{1'b1}}}}", "tlast": "1'b0"}
    ports = dict.fromkeys(absent, "") if driven else absent
    ports |= {signal: channel.signal(signal) for signal in channel.stream.widths}
    return ", ".join(f".{signal}({port})" for signal, port in ports.items())


def _call_bits(channels: Sequence[Channel]) -> str:
    return f".CALL_BITS({8 * max(sum(record_columns(each)) for each in channels)})"
