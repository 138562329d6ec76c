"""Yosys sees a VHDL design only as GHDL's netlist, so a proof needs that netlist to be right."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from npu_dv.kit.bench.job import Job
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.ports.vhdl.netlist import write_netlist
from npu_dv.kit.run.runner import Runner, Settings
from npu_dv.kit.sim.data_files import scratch_folder
from npu_dv.kit.sim.spec import BuildSpec


def _built_from(netlist: Path, spec: BuildSpec) -> BuildSpec:
    return replace(spec, design=replace(spec.design, sources=(netlist,)), level=0)


def require_faithful_netlists(tests: Sequence[Job], settings: Settings) -> None:
    """Each test that passes on the VHDL must pass on the netlist."""
    runner = Runner(settings)
    for block in dict.fromkeys(each.block for each in tests):
        own = [each for each in tests if each.block == block]
        target = runner.target(own[0])
        with scratch_folder(target.data) as folder:
            adapt = partial(_built_from, write_netlist(folder, target.wiring))
            on_netlist = Runner(replace(settings, sim=Settings.sim, output=folder), adapt=adapt)
            failed = {each.job.name: each.failure for each in on_netlist.run(own) if each.failure}
        for result in list(runner.run([each for each in own if each.name in failed])):
            if result.passed:
                raise ToolError(
                    f"{result.job.name} passes on the VHDL and fails on what `ghdl synth` makes of "
                    f"it ({failed[result.job.name].lines[0]}), so a proof would be of another "
                    "design; look for code that simulates and synthesizes differently"
                )
