"""Each rule of the memory ports fails once, and all that the specifications allow passes."""

import sys

import numpy as np
import pytest

from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.loading import BenchRef, load_file
from npu_dv.kit.bench.task import Task
from npu_dv.kit.run.runner import Runner, Settings
from npu_dv.kit.sim.launch import Launch, simulate
from npu_dv.perf.bare import BareSpec
from support import ROOT

BENCHES = load_file(ROOT / "tests/kit/designs/memory/scripted.py")
SCRIPTS = sys.modules["scripting"].SCRIPTS


def job_for(ref, name, seed=1):
    phase = Phase((Task({"script": name, "seed": seed}, seed),), SCRIPTS[name].traffic)
    return Job.of(ref, Case(ref.name, name.replace(" ", "_"), seed, (phase,)), record=True)


def played(folder, names, sim="verilator", bench="Scripted"):
    ref = BenchRef.of(getattr(BENCHES, bench))
    jobs = {name: job_for(ref, name) for name in names}
    results = Runner(Settings(sim=sim, output=folder)).run(list(jobs.values()))
    by_test = {each.job.test: each for each in results}
    return {name: by_test[job.test] for name, job in jobs.items()}


def surprises(results):
    """A failure must be of the script's kind, say its phrases, and name its cycle."""
    found = []
    for name, result in results.items():
        script, failure = SCRIPTS[name], result.failure
        says = (*script.says, f"cycle {failure.cycle}") if failure else ()
        if (failure and failure.kind) != script.kind or any(n not in str(failure) for n in says):
            found.append(f"{name}: {failure and failure.kind}: {failure}")
    return "\n".join(found)


@pytest.mark.parametrize("legal", [True, False], ids=["legal", "illegal"])
def test_each_script_on_verilator(tmp_path, legal):
    names = [n for n, each in SCRIPTS.items() if not each.needs_x and legal != bool(each.kind)]
    assert not (found := surprises(played(tmp_path, names))), found


def test_unknown_values_on_icarus(tmp_path):
    names = [name for name, each in SCRIPTS.items() if each.needs_x]
    names += ["one_address_space", "sram_latencies_and_masks", "error_responses", "latency"]
    assert not (found := surprises(played(tmp_path, names, "icarus"))), found


@pytest.mark.long
def test_every_script_on_icarus(tmp_path):
    results = played(tmp_path, SCRIPTS, "icarus")
    # What is junk on Verilator is X here.
    assert results.pop("sram_that_does_not_hold").failure.kind == "word unknown payload"
    assert not (found := surprises(results)), found


def test_a_waived_rule_is_unchecked_and_the_others_hold(tmp_path):
    names = "ar 4 KiB boundary 7", "ar fixed length 6"
    waived, other = played(tmp_path, names, "icarus", "WithOptions").values()
    assert waived.passed and other.failure.kind == "memory_ar fixed length"
    assert any("4 KiB boundary" in each for each in waived.job.bench.wiring.unchecked)


def test_bins_count_only_what_happened(tmp_path):
    wanted = {
        "each_rules_limit": {"fixed", "wrap", "narrow", "unaligned"},
        "reads_in_order": set(),
        "reads_reordered": {"reordered"},
        "reads_interleaved": {"reordered", "interleaved"},
        "error_responses": {"error"},
        "obi, stalled": set(),
    }
    for name, result in played(tmp_path, wanted, "icarus", "WithOptions").items():
        hits = {
            n.rpartition(".")[2]
            for n, x in result.outcome.hits.items()
            if x and "memory.read." in n
        }
        assert result.passed and hits - {"burst"} == wanted[name], name


def test_axi_ram_gives_the_same_data_and_the_same_final_memory(tmp_path):
    ref, seeds = BenchRef.of(BENCHES.Scripted), (1, 2, 3)
    jobs = [job_for(ref, "any bursts, stalled", seed) for seed in seeds]
    icarus = Runner(Settings(sim="icarus", output=tmp_path))
    spec = icarus.spec(jobs[0], waves=False)
    (tmp_path / "seeds.txt").write_text(" ".join(map(str, seeds)))
    bare = icarus.build(BareSpec(spec.design, spec.module))
    assert simulate(Launch(bare, tmp_path, 1, 60, "with_axi_ram")) is None
    for result in Runner(Settings(output=tmp_path)).run(jobs):
        assert result.passed, result.failure
        theirs, ((seen, memory),) = (
            np.load(tmp_path / f"{result.job.seed}.npz"),
            result.outcome.records,
        )
        assert len(seen) > 500 and seen.tolist() == theirs["seen"].tolist()
        assert memory.tolist() == theirs["memory"].tolist()
