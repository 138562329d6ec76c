"""The rules of a design's ports as a wrapper to prove. What it leaves undriven is free."""

import re

from npu_dv.kit.ports.instance import instance_lines, signal_lines
from npu_dv.kit.run.target import Target
from npu_dv.kit.signoff.formal import Proof

LONGEST_PROVED_RESET = 255
_RESET = """logic started = 0, was_reset = 0;
logic [7:0] reset_for = 0;
always_ff @(posedge clk) begin
  started <= 1;
  reset_for <= rst_n ? 0 : reset_for + 8'(reset_for != {cycles});
  if (!rst_n && reset_for == {cycles} - 1) was_reset <= 1;
end
always_comb if (!started || (reset_for != 0 && reset_for != {cycles})) assume (!rst_n);"""
_WAITING = """logic {n}_waited;
logic [$bits({payload})-1:0] {n}_offered;
always_ff @(posedge clk) begin
  {n}_waited <= rst_n && {n}_tvalid && !{n}_tready;
  {n}_offered <= {payload};
end
always_comb if (was_reset && rst_n && {n}_waited)
  {verb} ({n}_tvalid && {payload} == {n}_offered);"""


def stream_proof(block: str, target: Target) -> Proof | None:
    """None if no output has a handshake that could be broken."""
    wiring, design = target.wiring, target.design
    quiet = all(each.quiet_in_reset for each in wiring.outputs)
    cycles = 1 if quiet else min(design.reset_cycles, LONGEST_PROVED_RESET)
    lines = [_RESET.format(cycles=cycles), *signal_lines(wiring)]
    lines += instance_lines(wiring, netlist=True)
    lines += ["always_comb if (was_reset) assume (rst_n);"] * (not design.reset)
    claims: dict[str, int] = {}
    for each in wiring.channels.values():
        valid, verb = each.signal("tvalid"), "assume" if each.is_source else "assert"
        if each.memory or each.bridged:
            # A manager keeps its rules only under a lawful memory and driver, which no wrapper is.
            if not each.is_source:
                lines += [f"always_comb assume ({each.signal('tready')});"] * (not each.stalls)
                continue
        elif each.is_source and not each.states:  # settings on pins, which stay as they start
            lines.append(f"always_comb assume ({valid} == !started);")
            continue
        if each.is_source or each.stable:
            lines.append(_WAITING.format(n=each.name, payload=each.payload, verb=verb))
        if each.is_source:
            lines.append(f"always_comb if (!rst_n || reset_for != 0) assume (!{valid});")
            continue
        lines += [f"always_comb assume ({each.signal('tready')});"] * (not each.stalls)
        lines.append(f"always_comb if (reset_for == {cycles}) assert (!{valid});")
        if each.latency_error:
            lines.append(f"always_comb if (was_reset && rst_n) assert (!({each.latency_error}));")
        claims |= {"holds each output beat until it is taken": 0} if each.stable else {}
        claims |= {"keeps its stated latency": 1} if each.latency_error else {}
        claims |= {"is quiet in reset": 2} if each.words.get("tvalid") != "beat" else {}
    if not claims:
        return None
    name = re.sub(r"\W", "_", f"{block}_stream")
    claim = f"{design.top} {', and '.join(sorted(claims, key=claims.__getitem__))}"
    claim += "; its memory ports are only simulated" * bool(wiring.memories)
    wrapper = "\n".join([f"module prove_{name}(input clk, input rst_n);", *lines, "endmodule\n"])
    # A register bus keeps its rules whatever the blocks behind it do, and they are slow to prove.
    freed = target.inner * (design.driven and not wiring.outputs)
    return Proof(name, claim, target, wrapper, about_control=True, of_netlist=True, freed=freed)
