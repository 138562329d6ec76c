"""Proves that no input can tell a mutant from the design at its ports."""

from dataclasses import replace
from pathlib import Path

from npu_dv.axis.harness import instance_lines
from npu_dv.design import Design
from npu_dv.signoff.mutants import BASE, CUT_CELLS, Mutant
from npu_dv.signoff.yosys import Yosys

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
    def __init__(self, yosys: Yosys, design: Design, folder: Path) -> None:
        self._yosys, self._folder = yosys, folder
        carried = dict(list(design.output.widths.items())[2:])
        payload = ", ".join(f"m_axis_{signal}" for signal in carried)
        body = "\n".join(instance_lines(replace(design, parameters={})))
        body += _SEEN.format(bits=sum(carried.values()), payload=payload)
        (folder / "view.sv").write_text(f"module {_VIEW}(input not_reset);\n{body}endmodule\n")

    def is_equivalent(self, mutant: Mutant) -> bool:
        """A timeout proves nothing."""
        if mutant.on_clock:  # the proof has one step for all registers, and would not see it
            return False
        name = f"equivalence-{mutant.number}"
        steps = (
            *_version("mutated", mutant.always_on),
            "design -stash mutated",
            *_version("unchanged"),
            "design -copy-from mutated mutated",
            "miter -equiv -flatten unchanged mutated both",
            "hierarchy -top both",
            "async2sync",
            "dffunmap",
            "techmap",
            "setundef -zero -undriven -init",
            "aigmap",
            "opt_clean",
            "delete t:$scopeinfo",
            f"write_aiger {name}.aig",
        )
        (self._folder / f"{name}.ys").write_text("\n".join(steps) + "\n")
        if not self._yosys.attempt(self._folder, ["yosys", "-q", "-s", f"{name}.ys"])[0]:
            return False
        # Merging the registers that are equal first leaves little for the search, and often no
        # register at all, which is iprove's case.
        script = f"read {name}.aig; strash; lcorr; scorr; pdr; iprove"
        printed = self._yosys.attempt(self._folder, ["yosys-abc", "-c", script], SECONDS)[1]
        return "Property proved" in printed or "UNSATISFIABLE" in printed


def _version(name: str, *changes: str) -> tuple[str, ...]:
    """Cut cells become ports: both versions must feed them alike, and then get the same back."""
    return (
        f"read_rtlil {BASE}",
        *changes,
        "read_verilog -sv view.sv",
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
