"""Run a saved case again, cycle for cycle, and shrink it if asked."""

import argparse
from dataclasses import replace
from pathlib import Path

from npu_dv.commands import options
from npu_dv.commands.suites import users_suite
from npu_dv.kit.bench.case import Case
from npu_dv.kit.bench.case_file import SavedCase, load_case, playable_job, playing
from npu_dv.kit.bench.job import Job
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.debug.shrink import BUDGET_SECONDS
from npu_dv.kit.run import console
from npu_dv.kit.run.note import failure_note
from npu_dv.kit.run.replay import case_size, replay, shrink
from npu_dv.kit.run.runner import Runner, exit_status
from npu_dv.npu.benches import ref_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("case", type=Path, help="a file from sim_build/failures")
    add("--shrink", action="store_true", help="find a small case that fails in the same way")
    add("--our-rtl", action="store_true", help="ignore the RTL folder that the case was saved with")
    options.add_design(parser, sized=False)
    options.add_simulation(parser, sim=None)


def main(arguments: argparse.Namespace) -> int:
    saved = load_case(arguments.case)
    rtl, job = _chosen_rtl(saved, arguments), _on_chosen_bench(saved.case, arguments)
    settings = replace(options.settings(arguments), sim=arguments.sim or saved.sim, rtl=rtl)
    with console.Progress(1 + arguments.shrink, "replaying") as progress:
        runner = Runner(settings, progress.building)
        result = replace(replay(job, runner, trace=not arguments.shrink), case=arguments.case)
        progress.advance()
        if arguments.shrink and result.failure:
            console.say(f"shrinking, for up to {BUDGET_SECONDS} s")
            result = shrink(result, runner)
            console.say(f"shrunk from {case_size(job)}\n         to {case_size(result.job)}")
    if result.skipped:
        raise UsageError(f"{arguments.case}: it is not run: {result.skipped}; give other RTL")
    if result.failure:
        console.say(failure_note(result, settings, shrunk=arguments.shrink))
    else:
        where = f"{settings.sim}, with the RTL in {settings.rtl}" if settings.rtl else settings.sim
        console.say(
            f"PASSED: {result.job.name} on {where}; {result.outcome.compared} values", "bold green"
        )
        if result.waves:
            console.say(f"waves: {result.waves}")
    return exit_status([result])


def _chosen_rtl(saved: SavedCase, arguments: argparse.Namespace) -> Path | None:
    """By default the RTL that it failed on: a pass on some other RTL would mislead."""
    rtl = arguments.rtl or (None if arguments.our_rtl else saved.rtl)
    if rtl and not arguments.rtl and not rtl.is_dir():
        raise UsageError(
            f"{arguments.case}: it ran on the RTL in {rtl}, which is not here; "
            "give that folder with --rtl, or use --our-rtl"
        )
    return rtl


def _on_chosen_bench(case: Case, arguments: argparse.Namespace) -> Job:
    if arguments.design:
        refs = users_suite(arguments.design, (case.source and case.config) or {}).refs
        return playable_job(
            arguments.case, case, next((n for n in refs if n.name == case.block), refs[0])
        )
    with playing(arguments.case):
        needed = [case.source.path] if case.source else case.design.sources if case.design else []
        if gone := [each for each in needed if not Path(each).is_file()]:
            raise UsageError(
                f"{arguments.case}: it ran on {gone[0]}, which is not here; give --design"
            )
        ref = ref_of(case)
    return playable_job(arguments.case, case, ref)
