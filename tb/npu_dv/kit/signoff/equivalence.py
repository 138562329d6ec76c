"""Proves that no input can tell a mutant from the design at its ports."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.harness import SELECTOR_BITS, instance_lines
from npu_dv.kit.signoff.mutants import BASE, CUT_CELLS, Mutant
from npu_dv.kit.signoff.yosys import Yosys

SECONDS = 30
_VIEW = "npu_dv_view"
# A reset comes first, and a beat that is not valid means nothing.
_SEEN = """
  logic started = 0;
  always @(posedge clk) started <= 1;
  assign rst_n = started && not_reset;
  (* keep *) wire [{bits}+1:0] seen =
      {{s_axis_tready, m_axis_tvalid, m_axis_tvalid ? {{{payload}}} : {bits}'d0}};
"""


class Prover:
    """Sets the design beside a copy with these mutants, and then proves one mutant at a time."""

    def __init__(
        self, yosys: Yosys, design: Design, folder: Path, mutants: Sequence[Mutant]
    ) -> None:
        self._yosys, self._folder = yosys, folder
        (folder / "view.sv").write_text(_view(design, selector=False))
        (folder / "mutated_view.sv").write_text(_view(design, selector=True))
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


def _view(design: Design, *, selector: bool) -> str:
    carried = dict(list(design.output.widths.items())[2:])
    payload = ", ".join(f"m_axis_{signal}" for signal in carried)
    body = "\n".join(instance_lines(replace(design, parameters={}), selector="chosen" * selector))
    body += _SEEN.format(bits=sum(carried.values()), payload=payload)
    ports = f"input not_reset, input [{SELECTOR_BITS - 1}:0] chosen"
    return f"module {_VIEW}({ports});\n{body}endmodule\n"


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
        "expose -input w:clk w:s_axis_* w:s_axis_tready %d w:m_axis_tready",
        "expose w:seen",
        f"expose -evert {CUT_CELLS}",
        "cd",
        f"rename {_VIEW} {name}",
    )
