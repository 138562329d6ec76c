"""What the vector unit's claims state, and what they make of other sizes and a wrong model."""

import time

import numpy as np

from npu_dv.kit.logic.deciding import REFUTED, decide
from npu_dv.kit.logic.evaluation import Values, evaluate, samples
from npu_dv.kit.logic.merging import in_terms_of, innermost
from npu_dv.kit.logic.terms import TRUE, eq, ite, select, variable
from npu_dv.kit.logic.walking import ordered, variables
from npu_dv.npu.claims import vpu, vpu_ieee
from npu_dv.npu.claims.vpu_programs import A, B, C, applied, modelled
from npu_models.vector import lanes
from npu_models.vector.formats import Format, to_register
from npu_models.vector.instructions import Code
from support import npu_dv

CONVERSIONS = [(code, format) for code in (Code.WIDEN, Code.NARROW) for format in Format]
ARITHMETIC = [(code, Format.FP32) for code in Code if code < Code.SELECT]


def test_the_standards_results_are_the_models_on_seeded_values():
    drawn = samples((A, B), 5000, 1)
    for code, format in [*ARITHMETIC, *CONVERSIONS]:
        operands = [drawn[each].astype(np.uint32) for each in (A, B)[: code.operands]]
        (stated,) = evaluate([vpu_ieee.result(code, format, A, B)], drawn)
        assert (stated == lanes.operate(code, format, *operands)).all(), (code, format)


def test_a_model_that_leaves_the_standard_on_one_input_is_refuted(monkeypatch):
    right = lanes._OPERATIONS[Code.ROUND]
    monkeypatch.setitem(
        lanes._OPERATIONS, Code.ROUND, lambda a: np.where(a == 0x4123_4567, a, right(a))
    )
    model = modelled.__wrapped__(Code.ROUND, Format.FP32)
    verdict = decide(TRUE, eq(model, vpu_ieee.result(Code.ROUND, Format.FP32, A, B)), 60)
    assert verdict.result == REFUTED and verdict.values[A] == 0x4123_4567


def test_a_product_that_is_not_the_theorys_is_refuted(monkeypatch):
    right = vpu_ieee.floats.product
    monkeypatch.setattr(vpu_ieee.floats, "product", lambda a, b, format: right(a, b | 1, format))
    assert next(vpu_ieee.product_goals(time.process_time() + 60)).decided.result == REFUTED


def test_a_programs_case_expects_what_its_goals_do():
    program = vpu._close_behind(2)
    roots = [program.live, *(each for lane in (0, 1) for each in program.expected(lane, modelled))]
    drawn = {each: int(x[0]) for each, x in samples(variables(*roots), 1, 2).items()}
    values = Values(drawn | {program.live: 2})
    operation = program.operation(values)
    stored = operation.operator.trace(*operation.inputs)["result"][0]
    for lane in (0, 1):
        words = stored.reshape(-1, 4, 2)
        wanted = values.all(program.expected(lane, modelled))
        assert [to_register(each)[lane] for each in words] == wanted


def test_terms_are_merged_only_where_they_are_proved_equal():
    name, later = variable("name", 0, 1), time.process_time() + 60
    known, same = select(name, [A, B]), ite(name, B, A)
    nearly = ite(eq(A, 0x1234_5678), C, same)
    assert in_terms_of(same ^ C, [known], later) is known ^ C
    assert eq(A, 0x1234_5678) in ordered(in_terms_of(nearly ^ C, [known], later))
    passed_on = select(name, [ite(name, C, A ^ B), ite(name, A ^ B, C)])
    assert innermost(passed_on, later) is A ^ B
    assert innermost(applied(nearly, (A, B)), later) is nearly


def test_a_claim_is_proved_for_another_count_of_lanes(tmp_path):
    flags = ("--block", "vpu", "--claim", "vpu.compare", "--params", "LANES=4")
    done = npu_dv("formal", *flags, "--jobs", 1, cwd=tmp_path)
    assert done.returncode == 0 and "vpu.compare" in done.stdout, done.output
