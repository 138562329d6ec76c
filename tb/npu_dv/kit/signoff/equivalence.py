"""Proves that no input can tell a mutant from the design at its ports."""

from collections.abc import Sequence
from pathlib import Path

from npu_dv.kit.ports.instance import SELECTOR_BITS, instance_lines
from npu_dv.kit.ports.verilog import joined, part_of, sized, vector
from npu_dv.kit.ports.wiring import Wiring
from npu_dv.kit.signoff.mutants import BASE, CUT_CELLS, Mutant
from npu_dv.kit.signoff.yosys import Yosys

SECONDS = 30
_VIEW = "npu_dv_view"


class Prover:
    """Sets the design beside a copy with these mutants, and then proves one mutant at a time."""

    def __init__(
        self, yosys: Yosys, wiring: Wiring, folder: Path, mutants: Sequence[Mutant]
    ) -> None:
        self._yosys, self._folder = yosys, folder
        (folder / "view.sv").write_text(_view(wiring, selector=False))
        (folder / "mutated_view.sv").write_text(_view(wiring, selector=True))
        yosys.run(
            folder,
            *_version("mutated_view", *(mutant.command for mutant in mutants)),
            "design -stash mutated",
            *_version("view"),
            "design -copy-from mutated mutated_view",
            "miter -equiv -flatten view mutated_view both",
            "hierarchy -top both",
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
        """A timeout proves nothing."""
        if mutant.on_clock:  # the proof has one step for all registers, and would not see it
            return False
        chosen = (f"cof in_chosen[{n}] {mutant.number >> n & 1}" for n in range(SELECTOR_BITS))
        # Merging the registers that are equal leaves little for the search, and often no register
        # at all, which is iprove's case.
        steps = ("read both.aig", "logic", *chosen, "strash", "lcorr", "scorr", "pdr", "iprove")
        command = ["yosys-abc", "-c", "; ".join(steps)]
        printed = self._yosys.attempt(self._folder, command, SECONDS)[1]
        return "Property proved" in printed or "UNSATISFIABLE" in printed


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


def _version(name: str, *changes: str) -> tuple[str, ...]:
    """Cut cells become ports: both versions must feed them alike, and then get the same back."""
    return (
        f"read_rtlil {BASE}",
        *changes,
        f"read_verilog -sv {name}.sv",
        f"hierarchy -top {_VIEW}",
        "proc",
        "flatten",
        f"cd {_VIEW}",
        f"expose -evert {CUT_CELLS}",
        "cd",
        f"rename {_VIEW} {name}",
    )
