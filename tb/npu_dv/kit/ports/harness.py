"""Generates the SystemVerilog that surrounds a design in a simulation."""

from pathlib import Path

from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.stream import Stream
from npu_models.numerics.layout import Slot

HARNESS = "npu_dv_harness"
SELECTOR, SELECTOR_BITS = "npu_dv_mutant", 16  # the port that chooses a netlist's mutant
_WRITABLE = " /*verilator public_flat_rw*/"
_HDL = Path(__file__).resolve().parent / "hdl"
TRANSACTORS = tuple(
    _HDL / f"npu_dv_{name}.sv"
    for name in ("pkg", "checker", "source", "sink", "control", "profile", "waves")
)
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
# What the profile watches in npu_top
PROBES = {
    "convolving": "dut.running && dut.kind.convolution",
    "term": "dut.u_convolver.term",
    "term_valid": "dut.u_convolver.term_valid",
    "has_tap": "dut.words_valid",
    "has_weights": "dut.u_convolver.weights_valid && dut.u_convolver.biases_valid",
    "replayed": "dut.u_memory.read_valid_q && !dut.u_memory.completes_q",
    "all_read": "dut.u_reader.u_window.finished_q",
}


def checked_streams(design: Design) -> list[str]:
    """The streams that the bulk harness checks, in the order of its `violations` bits."""
    inner = [f"{path}.{stream.prefix}" for path, stream in design.inner_streams]
    return [design.input.prefix, design.output.prefix, *inner]


def harness_source(
    design: Design, *, bulk: bool, selector: bool = False, profile: bool = False
) -> str:
    """With `bulk` the harness holds the transactors; without, cocotb drives its signals."""
    lines = []
    if selector:
        # Through a register, or Verilator would settle the whole netlist at every call from Python.
        lines.append(f"logic [{SELECTOR_BITS - 1}:0] mutant{_WRITABLE}, mutant_q;")
    clock, *instance = instance_lines(
        design, _WRITABLE * (not bulk), selector="mutant_q" * selector
    )
    lines += instance if bulk else [clock, *instance]
    lines += ["always @(posedge clk) mutant_q <= mutant;"] * selector
    lines += _for_waves(design) + (_transactors(design) if bulk else [])
    if profile:
        probes = ", ".join(f".{port}({signal})" for port, signal in PROBES.items())
        taken = ".beat(s_axis_tvalid && s_axis_tready), .last(s_axis_tlast)"
        lines.append(f"npu_dv_profile u_profile (.clk, .phase, {taken}, {probes});")
    head = _CLOCKED_HEAD if bulk else f"module {HARNESS};"
    body = "".join(f"  {line}\n" for line in lines)
    return f"`timescale 1ns / 1ps\n{head}\n{body}endmodule\n"


def instance_lines(design: Design, visible: str = "", *, selector: str = "") -> list[str]:
    """The design as `dut`, on signals named clk, rst_n, s_axis_* and m_axis_*."""
    lines = [f"logic clk{visible};", f"logic rst_n{visible};"]
    reset = "rst_n" if design.reset_active_low else "!rst_n"
    connections = [f".{design.clock}(clk)", f".{design.reset}({reset})"]
    for stream, prefix in ((design.input, "s_axis"), (design.output, "m_axis")):
        for signal, bits in stream.widths.items():
            width = f"[{bits - 1}:0] " if bits > 1 else ""
            lines.append(f"logic {width}{prefix}_{signal}{visible};")
            connections.append(f".{stream.port(signal)}({prefix}_{signal})")
    connections += [f".{port}({value:d})" for port, value in design.tied.items()]
    connections += [f".{SELECTOR}({selector})"] * bool(selector)
    parameters = ", ".join(f".{name}({value:d})" for name, value in design.parameters.items())
    lines.append(f"{design.top} {f'#({parameters}) ' if parameters else ''}dut (")
    lines += [
        *(f"  {connection}," for connection in connections[:-1]),
        f"  {connections[-1]}",
        ");",
    ]
    return lines


def field_signals(design: Design) -> dict[str, tuple[str, Slot, int]]:
    """A signal for each lane of each field, for waves: its name, and (bus, slot, lane)."""
    buses = (
        ("in", "s_axis_tdata", design.input.data),
        ("in", "s_axis_tuser", design.input.user),
        ("out", "m_axis_tdata", design.output.data),
        ("out", "m_axis_tuser", design.output.user),
        ("expected", "expected_tdata", design.output.data),
    )
    return {
        f"{side}_{name}" + f"_{lane}" * (slot.count > 1): (bus, slot, lane)
        for side, bus, layout in buses
        for name, slot in layout.slots.items()
        for lane in range(slot.count)
    }


def _for_waves(design: Design) -> list[str]:
    bits = design.output.data.bits
    lines = [
        "`ifdef NPU_DV_WAVES",
        f"logic [{bits - 1}:0] expected_tdata;",
        "logic mismatch;",
        f"npu_dv_waves #({bits}) u_waves (.clk, .tvalid(m_axis_tvalid), .tready(m_axis_tready),",
        "  .tdata(m_axis_tdata), .expected_tdata, .mismatch);",
    ]
    for name, (bus, slot, lane) in field_signals(design).items():
        width = f"[{slot.field.bits - 1}:0] " if slot.field.bits > 1 else ""
        lines.append(f"wire {width}{name} = {slot.field.bits}'({bus} >> {slot.offsets[lane]});")
    return [*lines, "`endif"]


def _transactors(design: Design) -> list[str]:
    watched = [
        (design.input, "s_axis", "rst_n", True),
        (design.output, "m_axis", "rst_n", True),
        # Inside a design, a stream without tkeep may carry X in lanes that nothing reads.
        *(
            (stream, f"dut.{path}.{stream.prefix}", f"dut.{path}.{design.reset}", stream.keep)
            for path, stream in design.inner_streams
        ),
    ]
    lines = [
        "npu_dv_pkg::phase_t phase;",
        f"logic [{3 * len(watched) - 1}:0] broken_rules;",
        "logic [63:0] source_stalls_q, sink_stalls_q;",
        "logic [31:0] cycle, source_beats_q;",
        "logic source_empty, ready_after_valid_q;",
        f"npu_dv_control #(.STREAMS({len(watched)})) u_control (.*);",
        f"npu_dv_source #({_sizes(design.input)}, .KEEP({design.input.keep:d})) u_source (",
        "  .clk, .phase, .cycle, .stalls(source_stalls_q), .beats(source_beats_q),",
        f"  .empty(source_empty), {_ports(design.input, 's_axis', driven=True)});",
        f"npu_dv_sink #({_sizes(design.output)}) u_sink (",
        "  .clk, .phase, .cycle, .stalls(sink_stalls_q), .ready_after_valid(ready_after_valid_q),",
        f"  {_ports(design.output, 'm_axis')});",
    ]
    for n, (stream, prefix, reset, known) in enumerate(watched):
        lines += [
            f"npu_dv_checker #({_sizes(stream)}, .KNOWN_DATA({int(known)})) u_checker_{n} (.clk,",
            f"  .rst_n({reset}), .broken(broken_rules[{3 * n}+:3]), {_ports(stream, prefix)});",
        ]
    return lines


def _sizes(stream: Stream) -> str:
    return f".DATA_BITS({stream.data.bits}), .USER_BITS({stream.user.bits})"


def _ports(stream: Stream, prefix: str, *, driven: bool = False) -> str:
    absent = {"tuser": "1'b0", "tkeep": f"{{{stream.data.bytes}{{1'b1}}}}", "tlast": "1'b0"}
    ports = dict.fromkeys(absent, "") if driven else absent
    ports |= {signal: f"{prefix}_{signal}" for signal in stream.widths}
    return ", ".join(f".{signal}({port})" for signal, port in ports.items())
