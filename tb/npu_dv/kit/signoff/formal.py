"""Unbounded proofs: by induction where that is enough, or else by reachability."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from npu_dv.kit.core import paths
from npu_dv.kit.prove import stepping
from npu_dv.kit.prove.yosys import Yosys, read_step
from npu_dv.kit.run.target import Target
from npu_dv.kit.sim.data_files import scratch_folder

SECONDS, SECONDS_UNCUT = 300, 20
MOST_MAPPED_BITS = 1 << 14
INDUCTION_STEPS, TRACE_STEPS = 3, 64
PROVED, REFUTED, UNDECIDED = "proved", "refuted", "undecided"
NOT_ATTEMPTED = "not attempted"
# Letting wide arithmetic and memories give anything only adds behaviours, so a proof still stands.
_FREE_DATAPATH = (
    "cutpoint t:$mul t:$mem_v2",
    "cutpoint t:$add t:$sub t:$neg t:$shl t:$shr t:$sshl t:$sshr t:$shift* %% r:A_WIDTH>16 %i",
    "opt_clean",
)
# Only a reset gives a register a known value. A memory that nothing writes is a table.
_FORGET_POWER_UP = (
    "setattr -unset init w:dut.*",
    "memory_collect",
    "setparam -set INIT 1'bx t:$mem_v2 r:WR_PORTS>0 %i",
)


class UnprovableError(Exception):
    """The design has something that a proof would get wrong."""


@dataclass(frozen=True)
class Proof:
    name: str
    claim: str
    target: Target
    wrapper: str  # the module prove_NAME, with the design as `dut`, on the ports clk and rst_n
    about_control: bool = False
    checkers: tuple[str, ...] = ()  # other files whose assertions are part of the claim
    of_netlist: bool = False  # `dut` is the design's `flat_top`, and the wrapper plain Verilog
    freed: tuple[str, ...] = ()  # modules that may give anything, which only adds behaviours


def prove(yosys: Yosys, proof: Proof, trace: Path | None = None) -> str:
    """A counterexample goes to `trace` as a VCD, if a short one is found."""
    if trace:
        trace.unlink(missing_ok=True)
    with scratch_folder(proof.target.data) as folder:
        wrapper = folder / f"prove_{proof.name}.sv"
        wrapper.write_text(proof.wrapper)
        yosys.run(
            folder,
            *_reading(folder, proof, wrapper),
            "delete t:$print",
            f"hierarchy -top {wrapper.stem}",
            "proc",
            "flatten",
            *(f"cutpoint t:{each}" for each in proof.freed),
            *_FORGET_POWER_UP * bool(proof.target.design.reset),
            "setundef -undriven -anyseq",
            f"prep -top {wrapper.stem}",
            *stepping.SURVEY,
            "write_rtlil design.il",
            "memory_unpack",
            "tee -q -o size.json stat -json",
        )
        if obstacle := stepping.obstacle(folder, wrapper.stem):
            raise UnprovableError(obstacle)
        result = _decide(yosys, folder, _FREE_DATAPATH * proof.about_control, SECONDS)
        memory = json.loads((folder / "size.json").read_text())["design"]["num_memory_bits"]
        # A beat that comes straight from a memory or a multiplier may only seem to change.
        if result == REFUTED and proof.about_control and memory <= MOST_MAPPED_BITS:
            exact = _decide(yosys, folder, ("memory_map", "opt_clean"), SECONDS_UNCUT)
            result = PROVED if exact == PROVED else REFUTED
        if result == REFUTED and trace:
            _write_counterexample(yosys, folder, trace)
        return result


def _reading(folder: Path, proof: Proof, wrapper: Path) -> tuple[str, ...]:
    """The design's own assertions and assumptions are no part of the claim."""
    wiring, boxes = proof.target.wiring, "".join(f" --blackboxed-module {n}" for n in proof.freed)
    if proof.of_netlist:  # read apart, so that they may be of any form
        return read_step(folder, wiring) + boxes, f"read_verilog -sv {wrapper.name}"
    ours = "".join(f" a:src=*{name}:* %d" for name in (wrapper.name, *proof.checkers))
    return read_step(folder, wiring, wrapper) + boxes, f"delete t:$check{ours}"


def _write_counterexample(yosys: Yosys, folder: Path, trace: Path) -> None:
    search = f"sat -tempinduct-baseonly -prove-asserts -set-assumes -maxsteps {TRACE_STEPS}"
    script = f"read_rtlil model.il; {search} -show-public -dump_vcd trace.vcd"
    succeeded, _ = yosys.attempt(folder, ["yosys", "-q", "-p", script], SECONDS_UNCUT)
    if succeeded and (folder / "trace.vcd").exists():
        paths.write_text(trace, (folder / "trace.vcd").read_text())


def _decide(yosys: Yosys, folder: Path, changes: Sequence[str], seconds: int) -> str:
    yosys.run(
        folder,
        "read_rtlil design.il",
        *changes,
        "setundef -undriven -anyseq",
        "async2sync",
        "chformal -lower",
        "select -assert-min 1 t:$assert",
        "dffunmap",
        "write_rtlil model.il",
    )
    return _by_induction(yosys, folder, seconds) or _by_reachability(yosys, folder, seconds)


def _by_induction(yosys: Yosys, folder: Path, seconds: int) -> str | None:
    sat = f"sat -tempinduct -prove-asserts -set-assumes -maxsteps {INDUCTION_STEPS}"
    _, printed = yosys.attempt(folder, ["yosys", "-p", f"read_rtlil model.il; {sat}"], seconds)
    if "Induction step proven: SUCCESS" in printed:
        return PROVED
    return REFUTED if "model found for base case" in printed else None


def _by_reachability(yosys: Yosys, folder: Path, seconds: int) -> str:
    yosys.run(
        folder,
        "read_rtlil model.il",
        "formalff -clk2ff",
        "techmap",
        "setundef -anyseq",
        "aigmap",
        "opt_clean",
        "delete t:$scopeinfo",
        "write_aiger -zinit model.aig",
    )
    script = "read model.aig; fold; strash; pdr"
    _, printed = yosys.attempt(folder, ["yosys-abc", "-c", script], seconds)
    if "Property proved" in printed:
        return PROVED
    return REFUTED if "was asserted in frame" in printed else UNDECIDED
