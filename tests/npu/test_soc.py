"""npu_soc: its bench, and the bugs that the bench must find."""

import sys
from pathlib import Path
from xml.etree import ElementTree

from npu_dv.kit.sim.toolchain import toolchain
from npu_dv.npu import rtl
from support import ROOT, run


def test_another_axi_library_can_drive_it_from_the_manual(tmp_path):
    makefiles = run(Path(sys.executable).with_name("cocotb-config"), "--makefiles", cwd=tmp_path)
    knobs = {
        "SIM": "icarus",
        "VERILOG_SOURCES": " ".join(map(str, rtl.sources_of("npu_soc", {}))),
        "COCOTB_TOPLEVEL": "npu_soc",
        "COCOTB_TEST_MODULES": "soc_on_axi_ram",
        "PYTHONPATH": str(ROOT / "tests/npu/designs"),
        "PATH": f"{Path(sys.executable).parent}:{toolchain().environment()['PATH']}",
    }
    done = run("make", "-f", f"{makefiles.stdout.strip()}/Makefile.sim", cwd=tmp_path, **knobs)
    (case,) = ElementTree.parse(tmp_path / "results.xml").iter("testcase")
    assert done.returncode == 0 and case.find("failure") is None, done.output
    assert "PASS=1 FAIL=0" in done.stdout
