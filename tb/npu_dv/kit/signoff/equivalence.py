"""Proves that no input can tell a mutant from the design at its ports."""

import re
from collections.abc import Sequence
from pathlib import Path

from npu_dv.kit.ports.instance import SELECTOR_BITS, flat_top, instance_lines
from npu_dv.kit.ports.verilog import joined, part_of, sized, vector
from npu_dv.kit.ports.wiring import Wiring
from npu_dv.kit.prove import stepping
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.signoff.mutants import BASE, CUT_CELLS, Mutant

SECONDS = 30
_VIEW = "npu_dv_view"
_STATE = "npu_dv_state_"
# ANY_START: a register's first value comes from a cut cell, so is free but the same in both
# versions. Otherwise it waits out the first cycle, in which the others hold anything.
_POWER_UP = r"""(* techmap_celltype = "$dff" *)
module start #(parameter WIDTH = 1, CLK_POLARITY = 1) (
    input CLK, input [WIDTH-1:0] D, output [WIDTH-1:0] Q);
  (* init = 1'b0 *) wire started;
  \$ff #(.WIDTH(1)) starting (.D(1'b1), .Q(started));
`ifdef ANY_START
  wire [WIDTH-1:0] _TECHMAP_REMOVEINIT_Q_ = {WIDTH{1'b1}};
  wire [WIDTH-1:0] first, held;
  \$ff #(.WIDTH(WIDTH)) later (.D(D), .Q(held));
  \$anyseq #(.WIDTH(WIDTH)) _TECHMAP_REPLACE_ (.Y(first));
  assign Q = started ? held : first;
`else
  \$ff #(.WIDTH(WIDTH)) later (.D(started ? D : Q), .Q(Q));
`endif
endmodule
"""
_RESET_REGISTERS = "w:rst_n %coe* %co1 t:$sdff* t:$adff* t:$aldff*"
# Until the first reset has acted, the versions may differ.
_AFTER_RESET = f"""module after_reset(
    input clk, input [{SELECTOR_BITS - 1}:0] in_chosen, output differ);
  logic started = 0, trigger;
  always @(posedge clk) started <= 1;
  both both(.in_chosen(in_chosen), .trigger(trigger));
  assign differ = started && trigger;
endmodule
"""


class Prover:
    """Sets the design beside a copy with these mutants, and then proves one mutant at a time."""

    def __init__(
        self, yosys: Yosys, wiring: Wiring, folder: Path, mutants: Sequence[Mutant]
    ) -> None:
        self._yosys, self._folder = yosys, folder
        (folder / "view.sv").write_text(_view(wiring, selector=False))
        (folder / "mutated_view.sv").write_text(_view(wiring, selector=True))
        (folder / "power_up.v").write_text(_POWER_UP)
        (folder / "after_reset.sv").write_text(_AFTER_RESET)
        top = flat_top(wiring)
        naming = _naming_registers(folder, top)
        yosys.run(
            folder,
            *_flattened("view", *naming),
            f"tee -q -o reset.txt select -list {_RESET_REGISTERS}",
            "opt_expr",
            "opt_clean",
            *stepping.SURVEY,
        )
        # Why no mutant of this design can be proved equivalent, if it is so
        self.obstacle = stepping.obstacle(folder, _VIEW)
        if self.obstacle:
            return
        start = (*naming, *_powering_up(folder, top)) if wiring.design.reset else ()
        yosys.run(
            folder,
            *_version("mutated_view", *(mutant.command for mutant in mutants), *start),
            "design -stash mutated",
            *_version("view", *start),
            "design -copy-from mutated mutated_view",
            "miter -equiv -flatten view mutated_view both",
            "hierarchy -top both",
            "setundef -zero -undriven",
            "read_verilog -sv after_reset.sv",
            "hierarchy -top after_reset",
            "proc",
            "flatten",
            "setundef -undriven -expose",
            "async2sync",
            "dffunmap",
            "opt_clean",
            "aigmap",  # far quicker than techmap, on the cells that it knows
            "techmap t:$_* %n",
            "aigmap",
            "setundef -zero -undriven -init",
            "delete t:$scopeinfo",
            "write_aiger -symbols both.aig",
        )

    def is_equivalent(self, mutant: Mutant) -> bool:
        return self.decide(mutant) is True

    def decide(self, mutant: Mutant) -> bool | None:
        """Whether it is equivalent; None for neither a proof nor a counterexample in time."""
        # The proof has one step for all registers, and would not see a fault in a clock.
        if self.obstacle or mutant.on_clock:
            return None
        chosen = (f"cof in_chosen[{n}] {mutant.number >> n & 1}" for n in range(SELECTOR_BITS))
        # Merging the registers that are equal leaves little for the search, and often no register
        # at all, which is iprove's case.
        steps = ("read both.aig", "logic", *chosen, "strash", "lcorr", "scorr", "pdr", "iprove")
        command = ["yosys-abc", "-c", "; ".join(steps)]
        printed = self._yosys.attempt(self._folder, command, SECONDS)[1]
        if "was asserted in frame" in printed:
            return False
        return "Property proved" in printed or "UNSATISFIABLE" in printed or None


def _view(wiring: Wiring, *, selector: bool) -> str:
    """A reset comes first, and a beat that is not valid means nothing. Unchecked pins count."""
    ports = ["input clk", "input not_reset", f"input [{SELECTOR_BITS - 1}:0] chosen"]
    lines = [
        "logic started = 0;",
        "always @(posedge clk) started <= 1;",
        "wire rst_n = started && not_reset;",
    ]
    seen = [(part_of(pin.wire, pin.type.bits, at, bits), bits) for pin, at, bits in wiring.unread]
    for each in wiring.channels.values():
        widths, valid = each.stream.widths, each.signal("tvalid")
        for signal, bits in widths.items():
            if (signal == "tready") != each.is_source:
                ports.append(f"input {vector(bits)}{each.signal(signal)}")
            else:
                lines.append(f"logic {vector(bits)}{each.signal(signal)};")
        carried = sum(widths.values()) - 2
        if each.is_source:
            seen.append((each.signal("tready"), 1))
        else:
            seen += [(valid, 1), (f"({valid} ? {each.payload} : {sized(0, carried)})", carried)]
    ports.append(f"output {vector(sum(bits for _, bits in seen))}seen")
    lines += instance_lines(wiring, netlist=True, selector="chosen" * selector)
    lines.append(f"assign seen = {joined([text for text, _ in seen])};")
    return "\n".join([f"module {_VIEW}({', '.join(ports)});", *lines, "endmodule\n"])


def _flattened(name: str, *changes: str) -> tuple[str, ...]:
    reading = (f"read_rtlil {BASE}", *changes, f"read_verilog -sv {name}.sv")
    return (*reading, f"hierarchy -top {_VIEW}", "proc", "flatten")


def _naming_registers(folder: Path, top: str) -> tuple[str, ...]:
    """The versions' cut cells are paired by name, so each register gets one that both share."""
    registers = re.findall(r"(?m)^ *cell \$\w*dff\w* (\S+)$", (folder / BASE).read_text())
    return f"cd {top}", *(f"rename {name} {_STATE}{n}" for n, name in enumerate(registers)), "cd"


def _powering_up(folder: Path, top: str) -> tuple[str, ...]:
    """What the design resets may start as anything, so a mutant that loses a reset shows."""
    reset = re.findall(rf"{_STATE}\d+", (folder / "reset.txt").read_text())
    return (
        f"cd {top}",
        "async2sync",
        "dffunmap",
        *[f"techmap -map power_up.v -D ANY_START c:{' c:'.join(reset)}"] * bool(reset),
        "techmap -map power_up.v",
        "cd",
    )


def _version(name: str, *changes: str) -> tuple[str, ...]:
    """Cut cells become ports: both versions must feed them alike, and then get the same back."""
    return (
        *_flattened(name, *changes),
        f"cd {_VIEW}",
        f"expose -evert {CUT_CELLS} t:$anyseq",
        "cd",
        f"rename {_VIEW} {name}",
    )
