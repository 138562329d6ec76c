"""Whatever can change a verdict outdates coverage, an unfinished run and the sign-off page."""

import json
import shutil
import subprocess
from collections import Counter

import pytest

from npu_dv.commands.suites import users_suite
from npu_dv.kit.bench.job import Outcome
from npu_dv.kit.run import bin_store, regression
from npu_dv.kit.run.journal import Journal
from npu_dv.kit.run.parts import write_part
from npu_dv.kit.run.regression import Selection, regress
from npu_dv.kit.run.runner import Result, Settings
from npu_dv.kit.run.target import Target
from npu_dv.kit.signoff.page import write_page
from npu_dv.kit.sim import shipping
from npu_dv.kit.sim.build import BuildSpec
from npu_dv.kit.sim.executors import SimRequest
from npu_dv.kit.sim.toolchain import toolchain
from npu_dv.npu.suite import our_suite
from support import adding, block_job, edit, plant, written

BENCH = """
from pathlib import Path
from npu_dv import Bench, Design, Pins, Unsigned

class Adder(Bench):
    design = Design(
        top="adder", sources=["adder.f"], clock="clk", reset=None,
        inputs={"x": Pins(valid="valid", x=Unsigned("x"))},
        outputs={"y": Pins(latency=1, y=Unsigned("y"))},
    )

    def reference(self, x):
        import late_helper
        return {"y": x + int((Path(__file__).parent / "golden" / "step.txt").read_text())}
"""
ADDER = """
`include "../../outside/step.def"
`include `CHOSEN
`include "{root}/absolute.txt"
`ifdef VERILATOR
`include "only_verilator.inl"
`endif
module adder(input clk, valid, input [7:0] x, output reg [8:0] y);
  `include "rom.body"
  cell_a u();
  always @(posedge clk) y <= x + `STEP + rom[0];
endmodule
"""
FILES = {
    "project/bench.py": BENCH,
    "project/late_helper.py": "A = 1\n",
    "project/golden/step.txt": "1\n",
    "project/adder.f": "-F rtl/more.f\n",
    "project/rtl/more.f": '+define+CHOSEN=\\"chosen.mac\\"+UNUSED=1 -v lib.v adder.sv\n',
    "project/rtl/lib.v": "module cell_a; wire a = 1; endmodule\nmodule cell_b; endmodule\n",
    "project/rtl/chosen.mac": "`define CHOSEN_ONE 1\n",
    "project/rtl/only_verilator.inl": "`define FAST 1\n",
    "project/rtl/rom.body": 'reg [7:0] rom[0:1];\ninitial $readmemh("rom.hex", rom);\n',
    "project/rom.hex": "0 1\n",
    "outside/step.def": '`include "../../outside/deeper/value"\n',
    "outside/deeper/value": "`define STEP 1\n",
    "absolute.txt": "`define FAR 1\n",
}


@pytest.fixture
def root(tmp_path):
    return written(tmp_path, FILES | {"project/rtl/adder.sv": ADDER.format(root=tmp_path)})


def suite_in(root):
    return users_suite(root / "project/bench.py", {})


def run_in(root, **options):
    selection = Selection(suite=suite_in(root), tests=["random", "corners"], **options)
    return regress(selection, Settings(sim="icarus", jobs=1, output=root / "out"))


def test_every_file_that_is_read_counts_and_no_other(root):
    seen = [suite_in(root).fingerprint(None)]
    written(root, {"project/rtl/unrelated.sv": "module unrelated; endmodule", "project/notes": ""})
    assert suite_in(root).fingerprint(None) == seen[0]
    for name in (name for name, text in FILES.items() if "1" in text):
        edit(root, name, "1\n" if name.endswith("hex") else "1", "2")
        seen.append(suite_in(root).fingerprint(None))
        assert seen[-1] not in seen[:-1], name
    assert len(seen) == 12


def test_headers_and_memory_files_count_in_replaced_rtl(tmp_path):
    folder = plant(tmp_path / "rtl", "npu_ram", adding('`include "../extra.def"'))
    text = 'logic [7:0] spare[1];\ninitial $readmemh("spare.hex", spare); // 1\n'
    written(tmp_path, {"extra.def": text, "rtl/spare.hex": "1\n"})
    seen = {our_suite().fingerprint(folder)}
    for name in ("extra.def", "rtl/spare.hex"):
        edit(tmp_path, name, "1\n", "2\n")
        seen.add(our_suite().fingerprint(folder))
    assert len(seen) == 3


def test_coverage_and_the_page_start_again_after_a_header_changes(root):
    def bins_hit():
        assert all(each.passed for each in run_in(root))
        return sum(json.loads((root / "out/report/regress.json").read_text())["bins"].values())

    def page():
        write_page(root / "out", suite_in(root), suite_in(root).fingerprint(None))
        return (root / "out/report/index.html").read_text()

    once = bins_hit()
    assert bins_hit() == 2 * once > 0 and "run on other sources" not in page()
    edit(root, "outside/deeper/value", "STEP 1", "STEP (2 - 1)")
    assert "run on other sources" in page()
    assert bins_hit() == once


def test_an_unfinished_run_does_not_resume_after_a_header_changes(root, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(regression, "follow_up", lambda *_: exec("raise KeyboardInterrupt"))
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                run_in(root)
    assert "resuming: 2 of 2" in capsys.readouterr().out
    edit(root, "outside/deeper/value", "STEP 1", "STEP 2")
    assert all(each.failure for each in run_in(root))


def test_nothing_is_stored_for_sources_that_were_edited_during_the_run(root, capsys):
    sources, output = suite_in(root).fingerprint(None), root / "out"
    journal = Journal(output, (sources,))
    edit(root, "outside/deeper/value", "STEP 1", "STEP 2")
    edit(root, "outside/deeper/value", "STEP 2", "STEP 1")
    journal.add(Result(block_job("pool", "ties", 1), Outcome(), 0))
    bin_store.accumulate(output, sources, Counter(a=1))
    assert not output.exists()
    write_part(output, "lint", sources, {}, passed=True)
    assert json.loads((output / "report/lint.json").read_text())["sources"] != sources
    assert "value was edited during the run" in capsys.readouterr().out


def test_a_shipment_builds_where_the_originals_are_not(root, tmp_path_factory, monkeypatch):
    tools, (ref,) = toolchain(), suite_in(root).refs
    monkeypatch.setenv("NPU_DV_CACHE", str(tmp_path_factory.mktemp("worker")))
    target = Target.of(ref.bench, None)
    spec = BuildSpec(target.design, target.module, data=target.data)
    files = shipping.files_of(spec.design, [*spec.data.values(), *ref.files])
    assert {str(root / name) for name in FILES if not name.endswith(".f")} <= files.keys()
    shutil.rmtree(root)
    request, there = shipping.unpacked(SimRequest(spec, 1, 1), files)
    design = request.spec.design
    command = ["iverilog", "-g2012", "-o", "program", "-DVERILATOR", *design.sources]
    command[1:1] = [f"-I{each}" for each in design.include_folders]
    command[1:1] = [f"-D{name}={text}" for name, text in design.defines.items()]
    subprocess.run(command, cwd=there, env=tools.environment(), check=True)
