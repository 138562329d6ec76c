"""The rows that replay a counterexample to softmax, and RTL that differs and must still prove."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npu_dv.npu.claims.softmax_rows import Logit, arguments_for, term_of
from npu_dv.npu.claims.softmax_walk import WHOLE
from npu_models.reference import softmax as reference
from support import npu_dv, plant

FEW = settings(max_examples=25, deadline=None, derandomize=True)


def traced(logit, row):
    operation = logit.operation(row)
    return operation.operator.trace(*operation.inputs)


@given(st.integers(1 - (31 << 26), 0))
def test_a_logit_reaches_any_argument_within_the_cut_off(argument):
    logit = Logit.with_argument(argument)
    reached, counts = reference.scaled_distance(logit.distance, logit.multiplier, logit.shift)
    assert counts and reached == argument


@FEW
@given(st.integers(-(2**30), 0))
def test_an_exponential_leads_back_to_an_argument(argument):
    assert reference.exp(arguments_for(reference.exp(argument))) == reference.exp(argument)


@FEW
@given(st.integers(-(2**30), -(2**22)), st.integers(0, 2**27), st.integers(WHOLE, 2**27))
def test_a_row_has_the_sums_that_were_asked_for(argument, before, after):
    logit, exponential = Logit.with_argument(argument), reference.exp(argument)
    total = before + int(term_of(exponential)) + after
    trace = traced(logit, logit.row(total, before))
    terms = term_of(trace["exponential"][0])
    assert trace["sum"] == total
    assert exponential in trace["exponential"][0][np.cumsum(terms) - terms == before]


def test_a_sum_is_made_of_large_terms_alone():
    logit = Logit.with_argument(-100_000)
    assert traced(logit, logit.row(5 * WHOLE + 123_456))["sum"] == 5 * WHOLE + 123_456
    assert logit.row(WHOLE + 5) is None


def test_a_row_shows_a_sum_that_is_one_too_small():
    logit = Logit.with_argument(-30_000_000)
    trace = traced(logit, next(logit.rows_showing(int(logit.exponentials[logit.distance]), -1)))
    _, wrong = reference.probabilities(trace["exponential"], trace["sum"] - 1)
    assert (wrong != trace["result"]).any()


@pytest.mark.long
def test_a_longer_pipeline_with_another_vanishing_argument_is_proved(tmp_path):
    rtl = plant(
        tmp_path / "rtl",
        "npu_softmax",
        ("STAGES = 17;", "STAGES = 18;"),
        ("32'h8000_0000;", "32'h9000_0000;"),
        ("logic [8:0] share_q;", "logic [8:0] share_q, shifted_q;"),
        (
            "if (load[16]) result_q <= probability(share_q >> growth_q);",
            "if (load[16]) shifted_q <= share_q >> growth_q;\n"
            "if (load[17]) result_q <= probability(shifted_q);",
        ),
    )
    done = npu_dv("formal", "--block", "softmax", "--rtl", rtl, "--jobs", 1, cwd=tmp_path)
    assert done.returncode == 0, done.output
