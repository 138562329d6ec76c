"""A small sample of each part of sign-off, each also seen to fail."""

import json
import os
import shutil
from collections import Counter
from dataclasses import replace

import pytest

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.run import bin_store
from npu_dv.kit.run.runner import Settings
from npu_dv.kit.run.target import Target
from npu_dv.kit.signoff import formal, mutants, testplan
from npu_dv.kit.signoff.closure import close
from npu_dv.kit.signoff.equivalence import Prover
from npu_dv.kit.signoff.mutation import Campaign
from npu_dv.kit.signoff.page import PARTS, write_page
from npu_dv.kit.signoff.stream_rules import stream_proof
from npu_dv.kit.signoff.synthesis import synthesize
from npu_dv.kit.signoff.testplan import load_plan
from npu_dv.npu.benches import BENCHES, block_ref
from npu_dv.npu.block import Block
from npu_dv.npu.cell_proofs import CELL_PROOFS, cell_proof
from npu_dv.npu.suite import our_suite
from npu_models import NpuConfig
from support import ROOT, TIES_UP, block_job, npu_dv, plant, play, run, some_long


def report(folder, name):
    return json.loads((folder / f"sim_build/report/{name}.json").read_text())


def target_of(block, rtl=None):
    return Target.of(BENCHES[block](), rtl)


def test_the_plan_names_every_test():
    planned = {
        (feature.block, test)
        for feature in testplan.load_plan(our_suite().refs)
        for test in feature.tests
    }
    assert planned == {
        (block, test) for block, bench in BENCHES.items() for test in bench().tests()
    }


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ('["ragged_tiles"]', "[]", "'Ragged tiles' has no test"),
        ('["ragged_tiles"]', '["ragged"]', "no test is named ragged"),
        ('["tile.*"]', '["tiles.*"]', r"no bin is named tiles\.\*"),
        ('["tile.*"]', "[]", "mac_array.tile.1.1 serves no feature"),
    ],
)
def test_a_wrong_plan_is_an_error(old, new, phrase, tmp_path, monkeypatch):
    (tmp_path / "plan.toml").write_text(Block.testplan.read_text().replace(old, new))
    monkeypatch.setattr(Block, "testplan", tmp_path / "plan.toml")
    with pytest.raises(UsageError, match=phrase):
        testplan.load_plan([block_ref("mac_array")])


def test_bins_follow_what_crossed_and_merge_across_runs(tmp_path):
    ties, rails = (play(block_job("requant", test, 1), tmp_path) for test in ("ties", "rails"))
    tie, rail = "requant.tie.shift.negative", "requant.rail.act_min"
    assert ties.outcome.hits[tie] and not ties.outcome.hits[rail]
    assert rails.outcome.hits[rail] and not rails.outcome.hits[tie]
    bin_store.accumulate(tmp_path, "these", bin_store.merged([ties]))
    both = bin_store.accumulate(tmp_path, "these", bin_store.merged([rails]))
    assert both[tie] and both[rail]
    assert not bin_store.accumulate(tmp_path, "others", Counter())


def test_a_failed_test_fills_no_bin(tmp_path):
    failed = play("requant.ties", tmp_path, sim="icarus", rtl=plant(tmp_path, *TIES_UP))
    assert failed.failure and not any(bin_store.merged([failed]).values())


def test_a_case_can_be_aimed_at_an_empty_bin(tmp_path):
    aims = ("top.pair.SOFTMAX.CLAMP", "top.window.MAX_POOL.4.3.padded")
    for test, aim in zip(("operator_pairs", "geometry"), aims, strict=True):
        assert (
            play(block_job("top", test, 1, small=True, aims=aims), tmp_path).outcome.hits[aim] >= 5
        )


def test_coverage_of_one_block(tmp_path):
    done = npu_dv("coverage", "--block", "pool", cwd=tmp_path)
    assert done.returncode == 0, done.output
    figures = report(tmp_path, "coverage")
    assert figures["functional"] == figures["line"] == figures["branch"] == 1, done.output
    assert 0.9 < figures["toggle"] <= 1 and not figures["whole"]
    assert "npu_pool_lane.sv\nDA:" in (tmp_path / "sim_build/report/coverage.info").read_text()

    weak = close(
        [block_job("pool", "long_windows", 1, small=True)], Settings(output=tmp_path), 0, print
    )
    assert "pool.fault.empty_window" in weak.empty_bins
    assert weak.code.figures()["branch"] < 1


PROOF_BUGS = {
    "skid_buffer": ("npu_skid_buffer", ("if (output_free) payload_o", "if (1) payload_o")),
    "pipeline": ("npu_pipeline", ("else if (ready_o) valid_q", "else valid_q")),
    "rounding_shift": TIES_UP,
    "clamp": ("npu_pkg", ("x > 33'(highest)", "x > 33'(highest) + 1")),
    "requant": ("npu_requant", ("(m_axis_tready),", "(1'b1),")),
    "eltwise": ("npu_eltwise", ("      .m_axis_tready,", "      .m_axis_tready(1'b1),")),
    "mac_array": ("npu_mac_array", ("(m_axis_tready && m_axis_tlast)", "m_axis_tlast")),
    "pool": ("npu_pool", (" && (!m_axis_tvalid || m_axis_tready)", "")),
    "softmax": ("npu_skid_buffer", ("valid_o <= 1'b0;", "valid_o <= 1'b1;")),
    "lookup": ("npu_lookup", ("!m_axis_tvalid || m_axis_tready;", "1'b1;")),
    "reduce": ("npu_reduce", ("      .m_axis_tready,", "      .m_axis_tready(1'b1),")),
    "copy": ("npu_copy", ("s_axis_tvalid && free;", "s_axis_tvalid;")),
    "vpu": ("npu_vpu", ("!m_axis_tvalid || m_axis_tready;", "1'b1;")),
    "top": ("npu_responder", ("(m_axis_tready),", "(1'b1),")),
    "packet_number": ("npu_decoder", ("'0 : index_q + 1'b1;", "'0 : 24'(20'(index_q + 1'b1));")),
}


@pytest.mark.parametrize("name", some_long(PROOF_BUGS, "top", "mac_array", "vpu", "eltwise"))
def test_each_proof_holds_and_fails_on_a_planted_bug(name, tmp_path, monkeypatch):
    monkeypatch.setattr(formal, "SECONDS_UNCUT", 3)  # a real bug would use all of the second try

    def result(rtl):
        if name in CELL_PROOFS:
            block = "top" if name == "packet_number" else "requant"
            return formal.prove(Yosys.find(), cell_proof(name, target_of(block, rtl)))
        return formal.prove(Yosys.find(), stream_proof(name, target_of(name, rtl)))

    assert result(None) == formal.PROVED
    assert result(plant(tmp_path / "my rtl", *PROOF_BUGS[name])) == formal.REFUTED


@pytest.mark.parametrize("block", some_long(["pool", "softmax"], "softmax"))
def test_synthesis_counts_memory_and_flip_flops(block, tmp_path):
    assert npu_dv("synth", "--block", block, cwd=tmp_path).returncode == 0
    size = report(tmp_path, "synth")["blocks"][block]
    assert size["memory_bits"] == {"pool": 0, "softmax": 4096 * 8}[block]
    assert size["cells"] > size["flip_flops"] > 500 and size["depth"] > 10


@pytest.mark.parametrize(
    ("code", "phrase"),
    [
        ("always_latch if (tap) bad = first_q;", "latch"),
        ("assign bad = tap ? !bad : first_q;", "loop"),
    ],
)
def test_synthesis_refuses_a_latch_and_a_loop(code, phrase, tmp_path):
    edit = "  assign m_axis_tlast = 1'b1;", f"logic bad;\n{code}\nassign m_axis_tlast = bad;"
    size = synthesize(Yosys.find(), target_of("pool", plant(tmp_path, "npu_pool", edit)))
    assert phrase in " ".join(size.problems)


def test_mutation_of_a_users_design_and_its_resumption(tmp_path):
    flags = ("mutate", "--design", ROOT / "examples/own_rtl/scaler_design.py", "--mutants", 30)
    done = npu_dv(*flags, cwd=tmp_path)
    figures = report(tmp_path, "mutate")
    block = figures["blocks"]["requant"]
    assert block["killed"] + len(block["survivors"]) + len(block["equivalent"]) == 30, done.output
    assert block["killed"] > 20 and not figures["whole"]

    (path,) = tmp_path.glob("sim_build/mutate/*/state.json")
    state = json.loads(path.read_text())
    state["killed"] = dict.fromkeys(state["killed"], "before the interruption")
    del state["tried"]["requant.rails-1"]
    path.write_text(json.dumps(state))
    npu_dv(*flags, cwd=tmp_path)
    assert report(tmp_path, "mutate")["score"] == figures["score"]
    resumed = json.loads(path.read_text())
    assert "requant.rails-1" in resumed["tried"]
    assert "before the interruption" in resumed["killed"].values()


def test_no_mutant_that_a_test_kills_is_proved_equivalent(tmp_path):
    """On a block so small that each gets a counterexample, as a timeout would show nothing."""
    tests = [block_job("lookup", test, 1, small=True) for test in ("random", "every_entry")]
    figures = Campaign(tests, Settings(output=tmp_path), tmp_path, print).run(Yosys.find(), 16, 1)
    killed = json.loads((tmp_path / "state.json").read_text())["killed"]
    design = target_of("lookup").wiring
    chosen = [
        n for n in mutants.plant(Yosys.find(), design, tmp_path, 16, 1) if str(n.number) in killed
    ]
    prover = Prover(Yosys.find(), design, tmp_path, chosen)
    assert len(chosen) == figures["killed"] > 8
    assert {prover.decide(each) for each in chosen if not each.on_clock} == {False}
    assert prover.is_equivalent(replace(chosen[0], number=0))


def test_a_mutant_that_the_tests_miss_is_not_called_equivalent(tmp_path):
    weak = [block_job("copy", "single_moves", 1, small=True)]
    figures = Campaign(weak, Settings(output=tmp_path), tmp_path, print).run(Yosys.find(), 8, 1)
    assert 0 < figures["score"] < 1
    assert [change for _, change in figures["survivors"]] == ["const0 on g_loop[2].inner_jumps[0]"]


@pytest.mark.long
def test_mutants_of_a_design_that_already_fails_are_not_scored(tmp_path):
    folder = plant(tmp_path / "rtl", "npu_pool_lane", (" + (24'(count_i) >> 1)", ""))
    done = npu_dv("mutate", "--block", "pool", "--mutants", 2, "--rtl", folder, cwd=tmp_path)
    assert done.returncode == 1 and "fails on the unmutated netlist" in done.stdout
    assert report(tmp_path, "mutate")["score"] == 0


SIZES = ("ROWS=4,LANES=4", "ROWS=16,LANES=16", "REQUANT_LANES=2")


@pytest.mark.parametrize("size", some_long(SIZES, *SIZES[1:]))
def test_other_sizes(size, tmp_path):
    flags = ("--params", size, "--sim", "icarus", "--test", "random")
    done = npu_dv("regress", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.output


def test_the_page_is_green_only_for_whole_passing_parts_on_these_sources(tmp_path):
    empty = {"tests": {}, "failures": [], "complaints": [], "sim": "", "proofs": [], "models": {}}
    empty |= {"blocks": {}, "sizes": {}, "targets": {}, "files": {}, "exclusions": []}
    empty |= {"empty_bins": [], "unsaturated": 1, "seed": 1, "target": 1}
    good = {"version": 1, "passed": True, "whole": True, "sources": "these", **empty}
    (tmp_path / "report").mkdir()
    for name in PARTS:
        (tmp_path / f"report/{name}.json").write_text(json.dumps(good))
    assert write_page(tmp_path, our_suite(), "these")
    sizes = {"blocks": {"a": dict.fromkeys(("cells", "flip_flops", "memory_bits", "depth"), 63)}}
    sizes["blocks"]["a"]["problems"] = []
    (tmp_path / "report/synth.json").write_text(json.dumps(good | sizes | {"most_depth": 70}))
    write_page(tmp_path, our_suite(), "these")
    assert (
        "depth 63</td><td>No latch or loop; depth at most 70<"
        in (tmp_path / "report/index.html").read_text()
    )
    flaws = {
        "failed": {"passed": False},
        "only in part": {"whole": False},
        "other sources": {"sources": "x"},
    }
    for phrase, flaw in flaws.items():
        (tmp_path / "report/synth.json").write_text(json.dumps(good | flaw))
        assert not write_page(tmp_path, our_suite(), "these")
        assert f"{phrase}</span></td>" in (tmp_path / "report/index.html").read_text()
    (tmp_path / "report/synth.json").unlink()
    assert not write_page(tmp_path, our_suite(), "these")


def test_the_page_dates_each_part_and_shows_a_survivors_line(tmp_path):
    shared = {"version": 1, "passed": True, "whole": True, "sources": "these"}
    coverage = {"targets": {}, "exclusions": [], "empty_bins": [], "unsaturated": 1}
    coverage["files"] = {"a.sv": [["", "module a;", ""], ["hit", "  y = x < 3;", ""]]}
    survivors = [["a.sv:2", "inv"], ["logic that Yosys made", "inv"]]
    block = {"score": 0.5, "mutants": 4, "killed": 2, "survivors": survivors, "equivalent": []}
    reports = {"coverage": coverage, "mutate": {"seed": 1, "target": 1, "blocks": {"a": block}}}
    (tmp_path / "report").mkdir()
    for name, report in reports.items():
        (tmp_path / f"report/{name}.json").write_text(json.dumps(shared | report))
    os.utime(tmp_path / "report/mutate.json", (0, 86400 + 3660))
    write_page(tmp_path, our_suite(), "these")
    page = (tmp_path / "report/index.html").read_text()
    assert ">1970-01-02 01:01<" in page
    assert "<code>inv</code><td><code>y = x &lt; 3;</code>" in page


def test_the_page_in_a_browser_shows_a_failure_and_keeps_names_as_text(tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("chromium is not on PATH")
    folder = plant(tmp_path / "rtl", *TIES_UP)
    output = "<img src=x onerror=document.body.remove()>"
    shared = ("--rtl", folder, "--build-dir", output)
    npu_dv("regress", "--test", "requant.ties", "--sim", "icarus", *shared, cwd=tmp_path)
    assert npu_dv("report", *shared, cwd=tmp_path).returncode == 1

    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'b'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    page = (tmp_path / output / "report/index.html").as_uri()
    shown = run(browser, *flags, "--dump-dom", page, cwd=tmp_path).stdout
    assert "not signed off" in shown and "map, X where wrong" in shown and "not run" in shown
    assert "&lt;img src=x" in shown and "<img" not in shown


def test_the_plan_holds_without_the_vector_unit():
    assert load_plan(our_suite(NpuConfig(vector_unit=0)).refs)
