"""Each rule of the stream checkers, and each hang, seen to fail on both transports."""

from dataclasses import replace

import pytest

from npu_dv.kit.bench.case import Phase
from npu_dv.kit.ports.traffic import Interruption
from npu_dv.npu.benches import job_of
from support import NO_ASSERTIONS, adding, block_job, plant, play

BUGS = {
    "m_axis valid dropped": (
        "npu_skid_buffer",
        (
            "end else if (valid_i) begin\n      spare_full_q",
            "end else begin\n      valid_o <= 0;\n      spare_full_q",
        ),
        NO_ASSERTIONS,
    ),
    "m_axis payload changed": (
        "npu_skid_buffer",
        ("if (output_free) payload_o", "if (1) payload_o"),
    ),
    "m_axis unknown payload": (
        "npu_scale",
        ("value_o <= rounding", "value_o <= 32'(1'bx) ^ rounding"),
    ),
    "s_axis unknown handshake": ("npu_requant", ("accepting && last_turn;", "1'bx;")),
    "m_axis valid in reset": ("npu_skid_buffer", ("valid_o <= 1'b0;", "valid_o <= 1'b1;")),
    "s_axis hang": (
        "npu_requant",
        ("accepting && last_turn;", "0;"),
        ("(s_axis_tvalid),", "(1'b0),"),
    ),
    "m_axis hang": ("npu_requant", ("(result_valid_q),", "(1'b0),")),
}


@pytest.mark.parametrize("test", ["random", "per_beat"])
@pytest.mark.parametrize("kind", BUGS)
def test_a_broken_rule_fails_and_names_its_stream(kind, test, tmp_path):
    result = play(f"requant.{test}", tmp_path, sim="icarus", rtl=plant(tmp_path, *BUGS[kind]))
    assert result.failure.kind == kind
    assert kind.split()[0] in result.failure.lines[0]


@pytest.mark.parametrize("test", ["random", "per_beat"])
def test_valid_that_waits_for_ready_hangs(test, tmp_path):
    edits = [
        ("(m_axis_tvalid),", "(has_beat),"),
        ("  logic [2:0] load;", "  logic [2:0] load;\n  logic has_beat;"),
        adding("assign m_axis_tvalid = has_beat && m_axis_tready;"),
    ]
    result = play(
        f"requant.{test}", tmp_path, sim="icarus", rtl=plant(tmp_path, "npu_requant", *edits)
    )
    assert result.failure.kind.endswith("hang")
    assert "ready only after valid" in str(result.failure)


def test_state_that_survives_a_reset_in_mid_packet_fails(tmp_path):
    edits = [("      starting_q <= 1'b1;\n", ""), ("logic starting_q,", "logic starting_q = 1,")]
    folder = plant(tmp_path, "npu_mac_array", *edits)
    result = play("mac_array.extremes", tmp_path, sim="icarus", rtl=folder)
    assert "after a reset in mid-packet" in str(result.failure)


def test_a_stream_inside_the_top_is_checked_too(tmp_path):
    flicker = """logic refused = 0;
        always @(posedge clk_i) refused <= term_valid && !term_ready;
        assign term_valid = refused !== 1 &&"""
    folder = plant(tmp_path, "npu_convolver", ("assign term_valid =", flicker))
    result = play(block_job("top", "depthwise", 1), tmp_path, sim="icarus", rtl=folder)
    assert result.failure.kind == "u_convolver.u_mac_array.s_axis valid dropped"


@pytest.mark.parametrize("test", ["random", "per_beat"])
def test_a_beat_that_outlives_a_reset_fails(test, tmp_path):
    edits = [
        ("valid_d, valid_q;", "valid_d, valid_q = '0;"),
        ("if (!rst_ni) valid_q <= '0;", "if (!rst_ni) valid_q <= valid_q;"),
    ]
    job = block_job("requant", test, 1, small=True)
    case = job.case()
    reset = Interruption(0.0, listen=16)
    case = replace(case, phases=(Phase(case.phases[0].operations, interruption=reset),))
    folder = plant(tmp_path / "rtl", "npu_pipeline", *edits)
    failure = play(job_of(case), tmp_path, sim="icarus", rtl=folder).failure
    assert failure.kind == "m_axis beat after a reset"
