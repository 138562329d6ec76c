"""Unbounded proofs: by induction where that is enough, or else by reachability."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from npu_dv.kit.core import paths
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.harness import instance_lines
from npu_dv.kit.signoff.yosys import Yosys, read_step

PROOFS = paths.PACKAGE / "npu" / "proofs"
SECONDS = 300
INDUCTION_STEPS = 3
PROVED, REFUTED, UNDECIDED = "proved", "refuted", "undecided"
# Of our cells and functions: the module that each needs, and what it shows
CELL_PROOFS = {
    "skid_buffer": ("npu_skid_buffer", "The skid buffer loses, repeats and reorders nothing"),
    "pipeline": ("npu_pipeline", "The pipeline, at 4 stages, loses, repeats and reorders nothing"),
    "rounding_shift": ("npu_pkg", "The rounding shift equals the specification for all inputs"),
    "clamp": ("npu_pkg", "The clamp equals the specification for all inputs"),
}
# Letting wide arithmetic and memories give anything only adds behaviours, so a proof still stands.
_FREE_DATAPATH = (
    "cutpoint t:$mul t:$mem_v2",
    "cutpoint t:$add t:$sub t:$neg t:$shl t:$shr t:$sshl t:$sshr t:$shift* %% r:A_WIDTH>16 %i",
    "opt_clean",
)
_STREAM_RULES = """
  logic started = 0, was_in_reset, input_waited, output_waited;
  logic [$bits({inputs})-1:0] input_q;
  logic [$bits({outputs})-1:0] output_q;
  always_ff @(posedge clk) begin
    started <= 1;
    was_in_reset <= !rst_n;
    input_waited <= rst_n && s_axis_tvalid && !s_axis_tready;
    output_waited <= rst_n && m_axis_tvalid && !m_axis_tready;
    input_q <= {inputs};
    output_q <= {outputs};
  end
  always_comb begin
    if (!started) assume (!rst_n);
    if (!rst_n || (started && was_in_reset)) assume (!s_axis_tvalid);
    if (started && rst_n && input_waited) assume (s_axis_tvalid && {inputs} == input_q);
    if (started && was_in_reset) assert (!m_axis_tvalid);
    if (started && rst_n && output_waited) assert (m_axis_tvalid && {outputs} == output_q);
  end
"""


@dataclass(frozen=True)
class Proof:
    name: str
    claim: str
    design: Design
    wrapper: str  # the module prove_NAME
    about_control: bool = False


def cell_proof(name: str, design: Design) -> Proof:
    """`design` need only have the right sources."""
    design = replace(design, sources=(*design.sources, PROOFS / "prove_queue.sv"))
    return Proof(name, CELL_PROOFS[name][1], design, (PROOFS / f"prove_{name}.sv").read_text())


def stream_proof(block: str, design: Design) -> Proof:
    """Every signal that the harness leaves undriven becomes a free input of the proof."""
    inputs, outputs = (
        "{" + ", ".join(f"{prefix}_{signal}" for signal in list(stream.widths)[2:]) + "}"
        for stream, prefix in ((design.input, "s_axis"), (design.output, "m_axis"))
    )
    body = "\n".join(instance_lines(design)) + _STREAM_RULES.format(inputs=inputs, outputs=outputs)
    claim = f"{design.top} holds each output beat until it is taken, and is quiet in reset"
    return Proof(
        f"{block}_stream", claim, design, f"module prove_{block}_stream;\n{body}endmodule\n", True
    )


def prove(yosys: Yosys, proof: Proof) -> str:
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
        wrapper = Path(name) / f"prove_{proof.name}.sv"
        wrapper.write_text(proof.wrapper)
        yosys.run(
            wrapper.parent,
            read_step(wrapper.parent, proof.design, wrapper),
            "setundef -undriven -anyseq",
            f"prep -flatten -top {wrapper.stem}",
            *_FREE_DATAPATH * proof.about_control,
            "setundef -undriven -anyseq",
            "async2sync",
            "chformal -lower",
            "select -assert-min 1 t:$assert",
            "dffunmap",
            "write_rtlil model.il",
        )
        return _by_induction(yosys, wrapper.parent) or _by_reachability(yosys, wrapper.parent)


def _by_induction(yosys: Yosys, folder: Path) -> str | None:
    sat = f"sat -tempinduct -prove-asserts -set-assumes -maxsteps {INDUCTION_STEPS}"
    _, printed = yosys.attempt(folder, ["yosys", "-p", f"read_rtlil model.il; {sat}"], SECONDS)
    if "Induction step proven: SUCCESS" in printed:
        return PROVED
    return REFUTED if "model found for base case" in printed else None


def _by_reachability(yosys: Yosys, folder: Path) -> str:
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
    _, printed = yosys.attempt(folder, ["yosys-abc", "-c", script], SECONDS)
    if "Property proved" in printed:
        return PROVED
    return REFUTED if "was asserted in frame" in printed else UNDECIDED
