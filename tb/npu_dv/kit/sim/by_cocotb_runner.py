"""Simulators whose command lines cocotb's runner makes.

The runner only starts them. Each build has a new folder, so none is stale, and launch.py gives the
verdict, as it does for every simulator.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.harness import HARNESS
from npu_dv.kit.sim.embedding import embedding_environment
from npu_dv.kit.sim.simulator import Recipe, Simulator
from npu_dv.kit.sim.spec import BuildSpec
from npu_dv.kit.sim.toolchain import Toolchain

LIBRARY = "top"
_CALLER = Path(__file__).resolve().with_name("call_cocotb_runner.py")
_NO_LICENCE = re.compile(r"(?i)(fail|unable|cannot|error|invalid|\*F,).*\blicen[sc]e\b")


class ByCocotbRunner(Simulator):
    """`name` is cocotb's name for it too."""

    how_to_get = "load its environment first, as for any other use of it"
    waves_suffix = ".vcd"
    build_args: ClassVar[tuple[str, ...]] = ()
    test_args: ClassVar[tuple[str, ...]] = ()

    def recipe(self, spec: BuildSpec, tools: Toolchain) -> Recipe:
        # A space or a + would split a folder's name, and the runner's `includes` undoes a link.
        folders = [Path(each) for each in spec.design.include_folders]
        links = {f"include_{n}": x for n, x in enumerate(folders) if re.search(r"[\s+]", str(x))}
        linked = {folder: name for name, folder in links.items()}
        call = self._call(
            "build",
            sources=["everything.sv"],
            build_args=[*self.build_args, *(f"+incdir+{linked.get(n, n)}" for n in folders)],
            hdl_library=LIBRARY,
            always=True,
            build_dir=".",
        )
        files = {"everything.sv": _one_source(spec), "harness.sv": spec.harness}
        # VCS loads cocotb's library as it compiles.
        return Recipe(files, [call], links=links, environment=embedding_environment())

    def command(
        self, built: Path, spec: BuildSpec, seed: int, plusargs: Sequence[str]
    ) -> list[str]:
        return self._call(
            "test",
            hdl_toplevel_library=LIBRARY,
            hdl_toplevel_lang="verilog",
            gpi_interfaces=["vpi"],
            test_args=self.test_args,
            plusargs=plusargs,
            build_dir=str(built),
            test_dir=".",
        )

    def blames_rtl(self, command: Sequence[str], printed: str) -> bool:
        return not _NO_LICENCE.search(printed)

    def _call(self, step: str, **arguments: Any) -> list[str]:
        python = embedding_environment()["PYGPI_PYTHON_BIN"]
        given: Mapping[str, Any] = {"hdl_toplevel": HARNESS, **arguments}
        return [python, "-P", str(_CALLER), self.name, step, json.dumps(given)]


def _one_source(spec: BuildSpec) -> str:
    """Macros must reach from file to file, though the runner gives Questa one file at a time."""
    lines = ["`timescale 1ns / 1ps", *(f"`define {n} {x}" for n, x in spec.defines.items())]
    for source in (*spec.transactors, *map(Path, spec.design.sources), Path("harness.sv")):
        if re.search(r'["\\\n]', str(source)):
            raise UsageError(f'{source}: `include cannot name a path with " or \\; rename it')
        line = f'`include "{source}"'
        if spec.design.is_verilog_2005(source):
            line = f'`begin_keywords "1364-2005"\n{line}\n`end_keywords'
        lines += [line] * (source.suffix != ".vlt")
    return "\n".join(lines) + "\n"
