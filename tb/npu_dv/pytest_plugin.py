"""The `npu_bench` fixture, which runs a bench from a user's own pytest suite."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from npu_dv.kit.bench.bench import Bench
    from npu_dv.kit.ports.design import Design


@pytest.fixture
def npu_bench(request: pytest.FixtureRequest) -> Callable[..., None]:
    """Call it with a Bench, a Design or a block's name. It fails unless the whole bench passes.

    `sim` is by default Verilator, or GHDL for VHDL.
    """
    # Every pytest run in this environment loads the plugin, so it imports nothing until used.
    from npu_dv.kit.bench.loading import BenchRef
    from npu_dv.kit.core import cocotb_variables, paths
    from npu_dv.kit.core.errors import ToolError, UsageError
    from npu_dv.kit.run.cocotb_filter import filtered
    from npu_dv.kit.run.follow_up import by_signature
    from npu_dv.kit.run.note import failure_note
    from npu_dv.kit.run.regression import Selection, forget_results, regress
    from npu_dv.kit.run.runner import Settings
    from npu_dv.kit.run.suite import Suite
    from npu_dv.npu.suite import our_suite
    from npu_dv.operators.described import described

    def suite_for(
        design: "type[Bench] | Design | str", parameters: Mapping[str, Any] | None
    ) -> Suite:
        if isinstance(design, type):
            return Suite([BenchRef.of(design, parameters)])
        if parameters:
            raise UsageError("only a Bench takes `parameters`; leave them out")
        return our_suite() if isinstance(design, str) else Suite([described(design, request.path)])

    def run(
        design: "type[Bench] | Design | str",
        *,
        test: str | Sequence[str] = (),
        sim: str = "",
        seed: int | None = None,
        seeds: int = 1,
        rtl: str | Path | None = None,
        waves: bool = False,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        here, name = (
            request.path.parent,
            "".join(c if c.isalnum() else "_" for c in request.node.nodeid),
        )
        output = request.config.rootpath / paths.DEFAULT_OUTPUT / name[-120:]
        try:
            forget_results(output)
            for note in cocotb_variables.require_workable(os.environ):
                warnings.warn(note, stacklevel=2)
            settings = Settings(
                sim=sim or os.environ.get("SIM", "").strip(),
                rtl=here / rtl if rtl else None,
                waves=waves or cocotb_variables.switch("WAVES", os.environ.get("WAVES", "")),
                output=output,
            )
            selection = Selection(
                blocks=[design] if isinstance(design, str) else [],
                suite=suite_for(design, parameters),
                tests=[test] if isinstance(test, str) else test,
                seed=cocotb_variables.first_seed(seed, os.environ),
                seeds=seeds,
                cases=here / paths.DEFAULT_CASES,
            )
            groups = by_signature(regress(filtered(selection), settings))
            notes = [failure_note(group[0], settings, group[1:]) for group in groups]
        except (UsageError, ToolError) as error:
            notes = [str(error)]
        if notes:
            pytest.fail("\n\n".join(notes), pytrace=False)

    return run
