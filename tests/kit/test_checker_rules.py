"""The HDL checker skips cycles in which nothing can go wrong. The rules here skip none."""

import random
import subprocess
from collections import namedtuple

import pytest

from npu_dv.kit.ports.harness import TRANSACTORS
from npu_dv.kit.ports.protocol import ProtocolRule as Rule
from npu_dv.kit.sim.toolchain import toolchain

CYCLES = 30_000
Pins = namedtuple("Pins", "rst_n valid ready mistimed data user keep last")
ODDS = Pins(*[(20, 150, 1), (40, 40, 1), (40, 40, 1), (30, 1, 0)], *[(10, 10, 1)] * 4)  # of 0, 1, x
BENCH = """module bench;
  logic clk = 0;
  logic [7:0] cycles[0:{last}], pins;
  wire [2:0] broken;
  npu_dv_checker #(.DATA_BITS(1), .USER_BITS(1), .STABLE({stable}), .QUIET({quiet})) u_checker (
      clk, pins[7], pins[6], pins[5], pins[3], pins[2], pins[1], pins[0], pins[4], broken);
  initial begin
    $readmemb("pins.txt", cycles);
    for (int n = 0; n <= {last}; n++) begin
      pins = cycles[n];
      #1 clk = 1;
      #1 clk = 0;
      $display("%0d", broken);
    end
  end
endmodule"""


def traffic():
    rng, pins = random.Random(1), Pins(*"0" * 8)
    for _ in range(CYCLES):
        drawn = (rng.choices("01x", odds)[0] for odds in ODDS)
        pins = Pins(
            *(new if rng.random() < 0.4 else old for old, new in zip(pins, drawn, strict=True))
        )
        yield pins


def rule_broken(now, was_in_reset, waiting, quiet):
    if was_in_reset and (quiet or now.rst_n == "1") and now.valid != "0":
        return Rule.VALID_IN_RESET
    if now.rst_n != "1":
        return 0
    unknown = "x" in now.user + now.keep + now.last or (now.keep, now.data) == ("1", "x")
    rules = {
        Rule.UNKNOWN_HANDSHAKE: "x" in now.valid + now.ready,
        Rule.WRONG_LATENCY: now.mistimed == "1",
        Rule.VALID_DROPPED: waiting and now.valid == "0",
        Rule.PAYLOAD_CHANGED: waiting and now[4:] != waiting[4:],
        Rule.UNKNOWN_PAYLOAD: now.valid == "1" and unknown,
    }
    return next((rule for rule, is_broken in rules.items() if is_broken), 0)


@pytest.mark.parametrize(("stable", "quiet"), [(1, 1), (1, 0), (0, 1)])
def test_each_cycle_is_judged_as_the_rules_say(stable, quiet, tmp_path):
    cycles, expected, was_in_reset, waiting = list(traffic()), [], False, None
    for now in cycles:
        expected.append(rule_broken(now, was_in_reset, waiting, quiet))
        waits = stable and not expected[-1] and now[:3] == ("1", "1", "0")
        was_in_reset, waiting = now.rst_n == "0", now if waits else None
    assert not stable or set(expected) == {0, *Rule}

    (tmp_path / "pins.txt").write_text("\n".join(map("".join, cycles)))
    (tmp_path / "bench.sv").write_text(BENCH.format(last=CYCLES - 1, stable=stable, quiet=quiet))
    (checker,) = (each for each in TRANSACTORS if each.stem == "npu_dv_checker")
    place = {"cwd": tmp_path, "env": toolchain().environment()}
    subprocess.run(["iverilog", "-g2012", checker, "bench.sv"], check=True, **place)
    printed = subprocess.check_output(["vvp", "a.out"], **place)
    assert list(map(int, printed.split())) == expected
