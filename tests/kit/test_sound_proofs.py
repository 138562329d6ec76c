"""What a solver would obey or step wrongly never gives a proof."""

import json

import pytest

from npu_dv import Bench, Design, Pins, Unsigned
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.run.target import Target
from npu_dv.kit.signoff import formal, mutants
from npu_dv.kit.signoff.equivalence import Prover
from npu_dv.kit.signoff.stream_rules import stream_proof
from support import copied, edit, npu_dv

STAGE = """module stage (
    input logic clk, rst_n, other_clk, in_valid, out_ready, input logic [1:0] x,
    output logic in_ready, out_valid, output logic [1:0] y);
  {more}
  assign in_ready = !out_valid || out_ready;
  always @({edge}) if ({reset}) out_valid <= {idle}; else if ({moves}) out_valid <= in_valid;
  always @(posedge clk) if (in_ready) y <= {value};
endmodule
"""
GOOD = {"edge": "posedge clk", "reset": "!rst_n", "idle": "0", "moves": "in_ready", "value": "x"}
SYNCHRONIZER = (
    "logic [1:0] up;\n"
    "always @(posedge clk or negedge rst_n) if (!rst_n) up <= 0; else up <= {up[0], 1'b1};"
)


def stage(folder, more="", **changes):
    (folder / "stage.sv").write_text(STAGE.format(more=more, **GOOD | changes))

    class Stage(Bench):
        design = Design(
            top="stage",
            sources=[folder / "stage.sv"],
            clock="clk",
            reset="rst_n",
            tied={"other_clk": 0},
            inputs={"a": Pins(valid="in_valid", ready="in_ready", x=Unsigned("x"))},
            outputs={"b": Pins(valid="out_valid", ready="out_ready", y=Unsigned("y"))},
        )

        def reference(self, x):
            return {"y": x}

    return Target.of(Stage(), None)


def proved(target):
    return formal.prove(Yosys.find(), stream_proof("stage", target))


def prover_of(target, folder):
    """With mutant 0, which is the design itself."""
    planted = mutants.plant(Yosys.find(), target.wiring, folder, 1, 1)
    return Prover(Yosys.find(), target.wiring, folder, planted), mutants.Mutant(0, "", "", "")


def asynchronous(reset):
    return {"edge": f"posedge clk or negedge {reset}", "reset": f"!{reset}"}


SOUND = {
    "plain": {},
    "asynchronous reset": asynchronous("rst_n"),
    "synchronizer": {"more": f"{SYNCHRONIZER} wire run = up[1];", **asynchronous("run")},
    "gate tied open": {"more": "wire c = clk & !other_clk;", "edge": "posedge c"},
    "inverted twice": {"more": "wire c = !clk;", "edge": "negedge c"},
}


@pytest.mark.parametrize("name", SOUND)
def test_one_clock_is_proved(name, tmp_path):
    target = stage(tmp_path, **SOUND[name])
    assert proved(target) == formal.PROVED
    prover, unchanged = prover_of(target, tmp_path)
    assert prover.is_equivalent(unchanged)


@pytest.mark.parametrize(
    "promise",
    [
        "always_comb assume (out_ready);",
        "assume property (@(posedge clk) out_ready);",
        "restrict property (@(posedge clk) out_ready);",
        "assume property (@(posedge clk) disable iff (!rst_n) in_valid |-> ##[0:1] out_ready);",
    ],
)
def test_an_assumption_of_any_form_hides_nothing(promise, tmp_path):
    assert proved(stage(tmp_path, promise)) == formal.PROVED
    assert proved(stage(tmp_path, promise, moves="1")) == formal.REFUTED


MISSTEPPED = {
    "gate": ("gated", {"more": "wire c = clk & in_ready;", "edge": "posedge c"}),
    "second": ("second clock", {"edge": "posedge x[0]"}),
    "divided": (
        "derived",
        {"more": "logic c; always @(posedge clk) c <= !c;", "edge": "posedge c"},
    ),
    "falling": ("falling edge", {"edge": "negedge clk"}),
    "inverted": ("falling edge", {"more": "wire c = !clk;", "edge": "posedge c"}),
    "latch": ("latch", {"more": "logic [1:0] l; always_latch if (clk) l = x;", "value": "l"}),
    "reset": ("from logic", {"more": "wire r = rst_n || x[0] && x[1];", **asynchronous("r")}),
    "pulse": (
        "from logic",
        {
            "more": "logic r; always @(posedge clk or negedge r) if (!r) r <= 1; else r <= rst_n;",
            **asynchronous("r"),
        },
    ),
    "load": ("loaded asynchronously", {"idle": "x[0]", **asynchronous("rst_n")}),
    "memory": (
        "gated",
        {
            "more": "logic [1:0] m[64]; wire c = clk & x[0]; always @(posedge c) m[{y, x}] <= x;",
            "value": "m[{x, y}]",
        },
    ),
    "loop": ("loop", {"more": "wire l; assign l = l ^ !out_ready;", "moves": "l || !l ^ x[0]"}),
    "drivers": (
        "more than one driver",
        {"more": "wire d; assign d = x[0] & x[1]; assign d = x[0] ^ out_ready;", "moves": "d"},
    ),
}


@pytest.mark.parametrize("name", MISSTEPPED)
def test_what_a_solver_steps_wrongly_is_neither_proved_nor_equivalent(name, tmp_path):
    why, changes = MISSTEPPED[name]
    target = stage(tmp_path, **changes)
    with pytest.raises(formal.UnprovableError, match=why):
        proved(target)
    prover, unchanged = prover_of(target, tmp_path)
    assert why in prover.obstacle and not prover.is_equivalent(unchanged)


@pytest.mark.parametrize(
    "state",
    [
        "logic stuck = 0; always @(posedge clk) stuck <= stuck && x[0];",
        "logic stuck; initial stuck = 0; always @(posedge clk) if (x == 3) stuck <= 0;",
        "logic m[64]; initial for (int n = 0; n < 64; n++) m[n] = 0;\n"
        "always @(posedge clk) m[{y, x}] <= 0; wire stuck = m[{x, y}];",
    ],
)
def test_a_power_up_value_is_no_reset(state, tmp_path):
    assert proved(stage(tmp_path, state, moves="in_ready || stuck")) == formal.REFUTED


def test_a_table_keeps_its_values(tmp_path):
    table = "logic m[64]; initial for (int n = 0; n < 64; n++) m[n] = n > 15;"
    assert proved(stage(tmp_path, table, moves="in_ready || m[{x, y}]")) == formal.PROVED


def test_a_mutant_that_loses_a_reset_is_not_equivalent_for_starting_at_zero(tmp_path):
    state = "logic [1:0] s = 0; always @(posedge clk) s <= !rst_n ? 0 : s & x ^ {s[0], s[1]};"
    target = stage(tmp_path, state, value="x ^ s")
    planted = mutants.plant(Yosys.find(), target.wiring, tmp_path, 1000, 1)
    (unreset,) = [
        n for n in planted if (n.place, n.change) == ("stage.sv:4", "const1 on port SRST[0]")
    ]
    assert not Prover(Yosys.find(), target.wiring, tmp_path, [unreset]).is_equivalent(unreset)


def test_the_command_names_the_register_behind_a_gate(tmp_path):
    folder = copied("examples/own_rtl", tmp_path)
    gated = "wire gclk = aclk & in_ready;\n  always @(posedge gclk)"
    edit(folder, "scaler.v", "always @(posedge aclk)", gated)
    done = npu_dv("formal", "--design", "scaler_design.py", cwd=folder)
    assert done.returncode == 1 and "PASSED" not in done.stdout, done.output
    rows = json.loads((folder / "sim_build/report/formal.json").read_text())["proofs"]
    assert [row["result"] for row in rows] == ["not attempted", "not proved"]
    for row in rows:
        assert "(scaler.v:" in row["reason"] and row["reason"] in " ".join(done.stdout.split())
