"""`npu-dv formal` on a design that names its block: what is green, and what never is."""

import json
import time

import pytest

from npu_dv.kit.logic.terms import FALSE, TRUE, eq, lt, variable
from npu_dv.kit.prove.claim import Claim, Goal, Subject
from npu_dv.kit.prove.judging import Judge
from support import ROOT, assert_refused, copied, edit, npu_dv, written

PRODUCT = "value  = acc * multiplier;"
BY_ADDERS = """value = 0;
      for (integer n = 0; n < 31; n = n + 2)
        value = value + (acc * $signed({1'b0, multiplier[n+:2]}) <<< n);"""
COUNTER = """reg [9:0] beats;
  always @(posedge aclk) beats <= areset ? 0 : beats + (in_valid && in_ready);"""


@pytest.fixture
def folder(tmp_path):
    return copied("examples/own_rtl", tmp_path)


def formal(folder, *more):
    done = npu_dv(
        "formal", "--design", "scaler_design.py", "--claim", "arithmetic", *more, cwd=folder
    )
    (row,) = json.loads((folder / "sim_build/report/formal.json").read_text())["proofs"]
    assert done.returncode == (row["result"] != "proved"), done.output
    return row, " ".join(done.stdout.split())


def test_a_proof_is_kept_until_its_source_changes_and_a_needle_is_a_saved_case(folder):
    edit(folder, "scaler.v", "endmodule", f"endmodule // {folder}")
    row, _ = formal(folder)
    assert (row["result"], row["cached"]) == ("proved", False)
    assert "multiplier" in row["cut"][0] and row["assumes"]
    assert row["cut"][0] in (folder / "sim_build/report/index.html").read_text().replace(
        "&#39;", "'"
    )
    assert "proved (cached)" in formal(folder)[1]

    rare = "if (value >>> 30 == 123456789 && shift == 52) value = -value;"
    edit(folder, "scaler.v", PRODUCT, f"{PRODUCT} {rare}")
    row, said = formal(folder)
    assert row["result"] == "refuted" and "FAIL requant.proof.arithmetic" in said
    assert npu_dv("replay", row["case"], cwd=folder).returncode == 1


def test_running_out_of_time_is_not_a_proof(folder):
    edit(folder, "scaler.v", PRODUCT, BY_ADDERS)
    row, said = formal(folder, "--proof-time", 2)
    assert row["result"] == "not proved" and "time ran out" in said and "PASSED" not in said


@pytest.mark.parametrize("replays", [True, False])
def test_a_late_beat_is_covered_and_a_case_that_passes_is_said(folder, replays):
    edit(folder, "scaler.v", "  function [7:0]", f"  {COUNTER}\n  function [7:0]")
    if replays:
        edit(folder, "scaler.v", "out_last <= in_last;", "out_last <= in_last ^ &beats;")
    else:  # only synthesis sees it
        edit(folder, "scaler.v", PRODUCT, f"{PRODUCT}\n`ifdef SYNTHESIS\nvalue = 0;\n`endif")
    row, said = formal(folder)
    assert (row["result"], row["replays"]) == ("refuted", replays)
    assert ("does not replay" in said) != replays


def test_an_unknown_claim_is_refused(folder):
    done = npu_dv("formal", "--design", "scaler_design.py", "--claim", "sums", cwd=folder)
    assert_refused(done, "'sums'", "requant.arithmetic")


X = variable("x", 0, 2**40)


@pytest.mark.parametrize(
    ("goals", "why"),
    [
        ([], "no goal"),
        ([Goal("empty", FALSE, lt(X, 5) & lt(7, X))], "no input meets"),
        ([Goal("fine", TRUE), Goal("empty", TRUE, eq(X & 3, 1) & eq(X & 1, 0))], "no input meets"),
    ],
)
def test_a_claim_about_nothing_is_not_proved(goals, why):
    subject = Subject(None, None, None, None, time.process_time() + 60, [])
    finding = Judge(Claim("a.b", "", lambda _: goals), subject).finding()
    assert finding.result == "not proved" and why in finding.reason


QUEUED = """from npu_dv import Bench, Design, Pins, Unsigned

class Queued(Bench):
    design = Design(
        top="queued", sources=["queued.sv"], clock="clk", reset="rst_n",
        inputs={"a": Pins(valid="in_valid", ready="in_ready", x=Unsigned("x"))},
        outputs={"b": Pins(valid="out_valid", ready="out_ready", y=Unsigned("y"))},
    )

    def reference(self, x):
        return 2 * x
"""


STREAK = """logic [19:0] streak;
  always_ff @(posedge clk) streak <= rst_n && in_valid ? streak + 1 : 0;"""
QUEUES = {
    "sound": (4, "proved"),
    "one slot": (4, "refuted", ("1'b0}", "tail == 27 && x == 123456}")),
    "never full": (3, "refuted", ("(head ^ tail) != 1 << BITS", "1")),
    "late in a stream": (
        1,
        "refuted",
        ("1'b0}", "streak[19] && x == 123456}"),
        ("head, tail;", f"head, tail;\n  {STREAK}"),
    ),
    "too deep to list": (11, "not proved"),
}


@pytest.mark.parametrize("name", QUEUES)
def test_every_state_of_a_queue_is_covered_or_it_is_not_proved(tmp_path, name):
    bits, result, *edits = QUEUES[name]
    source = (ROOT / "tests/kit/designs/queued.sv").read_text()
    written(tmp_path, {"queued.sv": source, "bench.py": QUEUED})
    for each in edits:
        edit(tmp_path, "queued.sv", *each)
    chosen = "--params", f"BITS={bits}", "--proof-time", 8 if bits == 11 else 120
    done = npu_dv("formal", "--design", "bench.py", "--claim", "arithmetic", *chosen, cwd=tmp_path)
    (row,) = json.loads((tmp_path / "sim_build/report/formal.json").read_text())["proofs"]
    assert (row["result"], done.returncode) == (result, result != "proved"), done.output
    # No simulation is long enough for that, so the counter is named.
    assert row.get("replays", True) or "register streak=" in row["reason"]
