"""A netlist stepped on terms gives what Icarus gives for its source."""

import random
import subprocess

import pytest

from npu_dv import Bench, Design, Pins, Unsigned
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import variable
from npu_dv.kit.prove.claim import NotProvedError
from npu_dv.kit.prove.machine import Machine
from npu_dv.kit.prove.netlist import NETLIST, Netlist, write_netlist
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.run.target import Target
from npu_dv.kit.sim.toolchain import toolchain

BITS, RESULTS, CYCLES, RUNS = 13, 150, 3, 40
OPERANDS = [
    "a",
    "b",
    "c",
    "d",
    "wide",
    "word",
    "table_[d]",
    "x[b]",
    "x[d+:4]",
    "x[c-:3]",
    "carry",
    "chosen",
    "3'sd3",
    "-5'sd9",
    "7'd100",
]
BINARY = [
    "+",
    "-",
    "*",
    "/",
    "%",
    "&",
    "|",
    "^",
    "~^",
    "<<",
    ">>",
    ">>>",
    "<",
    "<=",
    ">",
    ">=",
    "==",
    "!=",
    "&&",
    "||",
]
UNARY = ["-", "~", "!", "&", "|", "^", "~^", "$signed", "$unsigned"]
MIXER = """module mixer(input clk, input [26:0] x, output [{top}:0] y);
  wire signed [6:0] a = x[6:0];
  wire [4:0] b = x[11:7];
  wire signed [11:0] c = x[23:12];
  wire [2:0] d = x[26:24];
  reg signed [69:0] wide;
  reg [7:0] words[1:6], table_[8], chosen;
  wire [7:0] word = words[d];
  wire [5:0] carry;
  assign carry = {{carry[4:0] & b | a[4:0], d[0]}};
  initial for (int n = 0; n < 8; n++) table_[n] = 8'(n * 37);
  always @* case (d) 0: chosen = a; 3, 5: chosen = b; 6: chosen = 8'hf0; default: chosen = c;
  endcase
  always @(posedge clk) begin
    wide <= c * 70'sd123456789012345678;
    for (int n = 1; n < 7; n++) words[n] <= a + n;
    if (b[0]) words[d][5:2] <= b[4:1];
  end
{assignments}
endmodule
"""


def expression(rng, depth):
    if not depth:
        return rng.choice(OPERANDS)
    a, b, c = (expression(rng, rng.randrange(depth)) for _ in range(3))
    forms = [f"({a} {rng.choice(BINARY)} {b})"] * 5 + [f"({rng.choice(UNARY)}({a}))"]
    return rng.choice([*forms, f"({a} ? {b} : {c})", f"{{{a}, {b}}}"])


def machine_of(folder, source):
    (folder / "mixer.sv").write_text(source)

    class Mixer(Bench):
        design = Design(
            top="mixer",
            sources=[folder / "mixer.sv"],
            clock="clk",
            reset=None,
            inputs={"a": Pins(x=Unsigned("x"))},
            outputs={"b": Pins(latency=0, y=Unsigned("y"))},
        )

    wiring = Target.of(Mixer(), None).wiring
    write_netlist(Yosys.find(), wiring, folder)
    return Machine(Netlist(folder / NETLIST), wiring)


def by_icarus(folder, inputs):
    steps = "".join(f'x = {each}; #1 $display("%b", y); clk = 1; #1 clk = 0;\n' for each in inputs)
    (folder / "bench.sv").write_text(
        f"module bench; reg clk = 0; reg [26:0] x; wire [{BITS * RESULTS - 1}:0] y;\n"
        f"mixer dut(.*); initial begin\n{steps}end endmodule"
    )
    command = "iverilog -g2012 bench.sv mixer.sv && vvp a.out"
    environment = toolchain().environment()
    return subprocess.check_output(
        command, shell=True, cwd=folder, env=environment, text=True
    ).split()


@pytest.mark.parametrize("seed", [1, 2])
def test_every_operator_at_mixed_widths_and_signs(tmp_path, seed):
    rng = random.Random(seed)
    texts = [expression(rng, 1 + n % 3) for n in range(RESULTS)]
    lines = [f"assign y[{n * BITS}+:{BITS}] = {text};" for n, text in enumerate(texts)]
    machine = machine_of(
        tmp_path, MIXER.format(top=BITS * RESULTS - 1, assignments="\n".join(lines))
    )
    xs = [variable(f"x{n}", 0, 2**27 - 1) for n in range(CYCLES)]
    (y,) = [machine.cycle({"a_in": {"x": x}}) for x in xs][-1].beats["b_out"]["y"]
    inputs = [
        rng.getrandbits(27) & rng.choice([-1, rng.getrandbits(27)]) for _ in range(CYCLES * RUNS)
    ]
    compared, printed = 0, by_icarus(tmp_path, inputs)
    for start in range(0, len(inputs), CYCLES):
        ours = Values(dict(zip(xs, inputs[start:], strict=False)))[y]
        theirs = printed[start + CYCLES - 1][::-1]
        for n, text in enumerate(texts):
            if "x" not in (digits := theirs[n * BITS :][:BITS][::-1]):
                assert ours >> n * BITS & 2**BITS - 1 == int(digits, 2), (
                    text,
                    inputs[start:][:CYCLES],
                )
                compared += 1
    assert compared > RESULTS * RUNS // 2


def test_what_a_design_leaves_unknown_is_any_value(tmp_path):
    source = """module mixer(input clk, input [26:0] x, output [23:0] y);
      reg [7:0] never_set; always @(posedge clk) never_set <= never_set + 1;
      assign y = {never_set, x[7:0] / x[15:8], x[x[7:0]+:8]};
    endmodule"""
    machine = machine_of(tmp_path, source)
    (y,) = machine.cycle({"a_in": {"x": 200}}).beats["b_out"]["y"]
    assert (y.lo, y.hi) == (0, 2**24 - 1)
    machine.write("never_set", 41)
    machine.cycle()
    assert machine.read("never_set").value == 42
    with pytest.raises(NotProvedError, match="no such signal"):
        machine.read("missing")
