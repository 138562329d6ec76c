"""The `npu_bench` fixture, which runs a bench from a user's own pytest suite."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from npu_dv.kit.ports.design import Design


@pytest.fixture
def npu_bench(request: pytest.FixtureRequest) -> Callable[..., None]:
    """Call it with a Design or a block's name. It fails the test unless the whole bench passes."""
    # Every pytest run in this environment loads the plugin, so it imports nothing until used.
    from npu_dv.kit.core import paths
    from npu_dv.kit.core.errors import ToolError, UsageError
    from npu_dv.kit.run.follow_up import by_signature
    from npu_dv.kit.run.note import failure_note
    from npu_dv.kit.run.regression import Selection, regress
    from npu_dv.kit.run.runner import Settings
    from npu_dv.npu import description

    def run(
        design: "Design | str",
        *,
        test: str | Sequence[str] = (),
        sim: str = "verilator",
        seed: int = 1,
        seeds: int = 1,
        rtl: str | Path | None = None,
        waves: bool = False,
    ) -> None:
        here, name = (
            request.path.parent,
            "".join(c if c.isalnum() else "_" for c in request.node.nodeid),
        )
        output = request.config.rootpath / paths.DEFAULT_OUTPUT / name[-120:]
        settings = Settings(sim=sim, rtl=here / rtl if rtl else None, waves=waves, output=output)
        try:
            selection = Selection(
                blocks=[design] if isinstance(design, str) else [],
                design=None
                if isinstance(design, str)
                else description.resolved(design, request.path),
                tests=[test] if isinstance(test, str) else test,
                seed=seed,
                seeds=seeds,
                cases=here / paths.DEFAULT_CASES,
            )
            groups = by_signature(regress(selection, settings))
            notes = [failure_note(group[0], settings, group[1:]) for group in groups]
        except (UsageError, ToolError) as error:
            notes = [str(error)]
        if notes:
            pytest.fail("\n\n".join(notes), pytrace=False)

    return run
