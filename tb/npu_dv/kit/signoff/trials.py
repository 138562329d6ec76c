"""Plays tests on a netlist of mutants, in few runs of the simulator."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from npu_dv.kit.bench.job import Job
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.ports.instance import flat_top
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.run.runner import Runner, Settings
from npu_dv.kit.run.target import Target
from npu_dv.kit.signoff.mutants import Mutant, flat_name, selectable, write_netlist
from npu_dv.kit.sim.spec import BuildSpec

GROUP = 64  # mutants in a job, which is the most work that an interruption can lose
WORTH_A_BUILD = 150  # dead mutants, which slow a netlist that is not mostly spared modules


class Trials:
    def __init__(self, example: Job, settings: Settings) -> None:
        # The netlist is Verilog, whatever the design's language.
        self.runner = Runner(replace(settings, sim=Settings.sim), adapt=self._on_netlist)
        self.target: Target = self.runner.target(example)
        self.spared = example.bench.inner_designs()
        self._netlist, self._built = Path(), set[int]()

    def build(self, yosys: Yosys, folder: Path, mutants: Sequence[Mutant]) -> None:
        """Has a netlist with at least these."""
        numbers = {each.number for each in mutants}
        is_lean = self.spared or len(self._built) < len(numbers) + WORTH_A_BUILD
        if self._built and numbers <= self._built and is_lean:
            return
        self._netlist, self._built = folder / f"mutants_{len(numbers)}.v", numbers
        steps = selectable(mutants, flat_top(self.target.wiring), max(numbers, default=1))
        write_netlist(yosys, self._netlist, steps, self.spared)

    def _on_netlist(self, spec: BuildSpec) -> BuildSpec:
        design = spec.design
        inner = [path for path in design.sources if Path(path).stem != design.top]
        sources = (*inner * bool(self.spared), self._netlist)
        streams = tuple((flat_name(path), each) for path, each in design.inner_streams)
        design = replace(design, sources=sources, inner_streams=streams, probes=())
        return replace(spec, design=design, mutants=max(self._built, default=1), level=1)

    def shared_out(self, test: Job, numbers: Sequence[int], *, together: bool) -> list[Job]:
        """Without any mutant, a job still tries the unmutated netlist."""
        numbers = numbers or [0]
        shares = max(-(-len(numbers) // GROUP), 1 if together else self.runner.executor.slots)
        hands = (tuple(numbers[n::shares]) for n in range(min(shares, len(numbers))))
        return [replace(test, mutants=hand, together=together) for hand in hands]

    def play(self, jobs: Sequence[Job]) -> Iterable[tuple[Job, dict[str, str]]]:
        """Each job as it ends, and how each of the mutants that it killed failed."""
        for result in self.runner.run(jobs):
            if result.failure:
                raise ToolError(f"{result.job.name} broke off among the mutants: {result.failure}")
            yield result.job, dict(result.outcome.killed)
