"""What the sign-off commands share: which designs they work on, and how they finish."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass

from npu_dv.commands import options
from npu_dv.kit.bench.job import Job
from npu_dv.kit.ports.design import Design
from npu_dv.kit.run import console
from npu_dv.kit.run.parts import fingerprint, write_part
from npu_dv.kit.run.regression import Selection, chosen_jobs, within_reach
from npu_dv.kit.run.runner import Runner, Settings
from npu_dv.kit.signoff.page import write_page
from npu_dv.npu.benches import BENCHES
from npu_dv.npu.description import load_design


def add_scope(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_design(parser)
    options.add_params(parser)
    options.add_rtl(parser)
    options.add_jobs(parser)
    options.add_build_dir(parser)


@dataclass(frozen=True)
class Scope:
    selection: Selection
    settings: Settings
    sources: str

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> "Scope":
        design = arguments.design and load_design(arguments.design)
        selection = Selection(blocks=arguments.block, design=design, config=arguments.params)
        settings = Settings(
            rtl=arguments.rtl,
            jobs=arguments.jobs,
            output=arguments.build_dir,
            scheduler=arguments.scheduler or None,
        )
        return cls(selection, settings, fingerprint(arguments.rtl, design, arguments.params))

    def jobs(self) -> list[Job]:
        return within_reach(chosen_jobs(self.selection), self.settings.rtl)

    def designs(self) -> dict[str, Design]:
        runner, jobs = Runner(self.settings), {job.block: job for job in self.jobs()}
        specs = {block: runner.spec(job, waves=False) for block, job in jobs.items()}
        runner.require_replacements_used(list(specs.values()))
        return {block: spec.design for block, spec in specs.items()}

    def finish(
        self, name: str, figures: Mapping[str, object], *, passed: bool, whole: bool = True
    ) -> int:
        output = self.settings.output
        whole &= set(self.selection.blocks) in (set(), set(BENCHES))
        write_part(output, name, self.sources, figures, passed=passed, whole=whole)
        write_page(output, self.sources)
        verdict, style = ("PASSED", "bold green") if passed else ("FAILED", "bold red")
        console.say(f"{verdict}: {name}; {output / 'report' / 'index.html'}", style)
        return int(not passed)
