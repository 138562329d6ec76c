"""What the sign-off commands share: which designs they work on, and how they finish."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from npu_dv.commands import options
from npu_dv.commands.suites import suite_of
from npu_dv.kit.bench.job import Job
from npu_dv.kit.run import console
from npu_dv.kit.run.parts import write_part
from npu_dv.kit.run.regression import Selection, jobs_on
from npu_dv.kit.run.runner import Settings
from npu_dv.kit.run.target import Target, require_replacements_used
from npu_dv.kit.signoff.page import write_page


def add_scope(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_design(parser)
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
        selection = Selection(suite=suite_of(arguments), blocks=arguments.block)
        settings = Settings(
            sim="",
            rtl=arguments.rtl,
            jobs=arguments.jobs,
            output=arguments.build_dir,
            scheduler=arguments.scheduler or None,
        ).suited_to(selection.suite.chosen(selection.blocks))
        return cls(selection, settings, selection.suite.fingerprint(arguments.rtl))

    def jobs(self) -> list[Job]:
        """As the regression has them."""
        return jobs_on(self.settings.sim, self.selection)

    @cached_property
    def targets(self) -> dict[str, Target]:
        refs, folder = self.selection.suite.chosen(self.selection.blocks), self.settings.rtl
        targets = {ref.name: Target.of(ref.bench, folder) for ref in refs}
        require_replacements_used(targets.values(), folder)
        return targets

    def finish(
        self, name: str, figures: Mapping[str, object], *, passed: bool, whole: bool = True
    ) -> int:
        output = self.settings.output
        whole &= set(self.selection.blocks) in (set(), set(self.selection.suite.names))
        write_part(output, name, self.sources, figures, passed=passed, whole=whole)
        write_page(output, self.selection.suite, self.sources)
        verdict, style = ("PASSED", "bold green") if passed else ("FAILED", "bold red")
        if figures.get("no_claim"):
            verdict, style = "NOTHING TO PROVE", "bold yellow"
        if passed and figures.get("unmeasured"):
            verdict, style = f"PASSED, with no {figures['unmeasured']}", "bold yellow"
        console.say(f"{verdict}: {name}; {output / 'report' / 'index.html'}", style)
        return int(not passed)
