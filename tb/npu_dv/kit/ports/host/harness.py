"""The HDL around a hosted design: every channel in two vectors, which the host reads and writes."""

from collections.abc import Iterator
from dataclasses import dataclass

from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.harness import (
    HARNESS,
    WRITABLE,
    checked_channels,
    mutant_lines,
    tracer_lines,
)
from npu_dv.kit.ports.instance import instance_lines, signal_lines
from npu_dv.kit.ports.verilog import joined, part_of, sized, vector
from npu_dv.kit.ports.wiring import Wiring

# The clock comes from sim/main.cpp, and runs until the host stops it.
_BY_DPI = """\
import "DPI-C" function int npu_dv_step(
  input bit [{seen}-1:0] seen, output bit [{driven}-1:0] driven);
logic [31:0] host_requests /*verilator public_flat_rw*/;
logic [31:0] host_served /*verilator public_flat_rd*/ = 0;
bit [{driven}-1:0] host_next;
assign busy = host_requests == host_served + 1;
always @(posedge clk) begin
  if (npu_dv_step(host_seen, host_next) != 0) host_served <= host_served + 1;
  host_driven <= host_next;
end"""


@dataclass(frozen=True)
class Place:
    """A channel has a word of flags in each vector. Its payload follows in one of them."""

    channel: Channel
    is_inner: bool
    seen_at: int
    driven_at: int

    @property
    def parts(self) -> dict[str, tuple[int, int]]:
        """The offset and the bits of each signal of the payload. Each starts a byte."""
        parts, offset = {}, 0
        for signal, bits in list(self.channel.stream.widths.items())[2:]:
            parts[signal], offset = (offset, bits), offset + -(-bits // 8) * 8
        return parts

    @property
    def words(self) -> int:
        return -(-max(at + bits for at, bits in self.parts.values()) // 32)


class Vectors:
    """Word 0 of what is driven is the reset."""

    def __init__(self, wiring: Wiring) -> None:
        self.places: dict[str, Place] = {}
        self.seen_words, self.driven_words = 0, 1
        for each in checked_channels(wiring):
            is_inner = each.name not in wiring.channels
            place = Place(each, is_inner, self.seen_words, self.driven_words)
            self.places[each.name] = place
            self.seen_words += 1 + place.words * (not each.is_source)
            self.driven_words += (1 + place.words * each.is_source) * (not is_inner)


def _seen(place: Place, wiring: Wiring) -> Iterator[str]:
    """The flags are those of cpp/channel.h."""
    channel, inside = place.channel, place.channel.name.rpartition(".")[0]
    yield from (channel.signal("tvalid"), channel.signal("tready"))
    yield f"({channel.latency_error})" if channel.latency_error else "1'b0"
    yield f"(rst_n && {inside}.{wiring.design.reset})" if inside else "rst_n"
    yield sized(0, 28)
    reached = 0
    for signal, (at, bits) in () if channel.is_source else place.parts.items():
        yield from [sized(0, at - reached)] * (at > reached)
        yield channel.signal(signal)
        reached = at + bits
    yield from [sized(0, -reached % 32)] * bool(reached % 32)


def vector_lines(wiring: Wiring, *, by_dpi: bool = False) -> tuple[list[str], list[str]]:
    """What comes before the design's instance, and after it."""
    vectors = Vectors(wiring)
    seen, driven = 32 * vectors.seen_words, 32 * vectors.driven_words
    before = [
        "logic rst_n;",
        *signal_lines(wiring),
        f"logic {vector(seen)}host_seen{WRITABLE * (not by_dpi)};",
        f"logic {vector(driven)}host_driven = {sized(0, driven)};",
    ]
    parts = [each for place in vectors.places.values() for each in _seen(place, wiring)]
    after = [f"assign host_seen = {joined(parts)};", "assign rst_n = host_driven[0];"]
    for place in (each for each in vectors.places.values() if not each.is_inner):
        channel, at = place.channel, 32 * place.driven_at
        flag = channel.signal("tvalid" if channel.is_source else "tready")
        after.append(f"assign {flag} = host_driven[{at}];")
        for signal, (offset, bits) in place.parts.items() if channel.is_source else ():
            value = part_of("host_driven", driven, at + 32 + offset, bits)
            after.append(f"assign {channel.signal(signal)} = {value};")
    if by_dpi:
        return before, [*after, *_BY_DPI.format(seen=seen, driven=driven).splitlines()]
    before += [f"logic clk{WRITABLE};", f"logic {vector(driven)}host_next{WRITABLE};"]
    return before, [*after, "always @(posedge clk) host_driven <= host_next;"]


def hosted_source(wiring: Wiring, *, by_dpi: bool, mutants: int = 0) -> str:
    """Without `by_dpi`, Python makes the clock and steps the host."""
    before, after = vector_lines(wiring, by_dpi=by_dpi)
    instance = instance_lines(wiring, netlist=mutants > 0, selector="mutant_q" * (mutants > 0))
    lines = [*before, *mutant_lines(mutants), *instance, *after, *tracer_lines(wiring)]
    body = "".join(f"  {line}\n" for line in lines)
    ports = "(input logic clk, output logic busy)" * by_dpi
    return f"`timescale 1ns / 1ps\nmodule {HARNESS}{ports};\n{body}endmodule\n"
