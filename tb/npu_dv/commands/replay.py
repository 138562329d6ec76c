"""Run a saved case again, cycle for cycle, and shrink it if asked."""

import argparse
from dataclasses import replace
from pathlib import Path

from npu_dv.commands import options
from npu_dv.kit.bench.case_file import SavedCase, load_case
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.run import console
from npu_dv.kit.run.note import failure_note
from npu_dv.kit.run.replay import case_size, replay, shrink
from npu_dv.kit.run.runner import Runner, exit_status
from npu_dv.npu.description import load_design


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("case", type=Path, help="a file from sim_build/failures")
    add("--shrink", action="store_true", help="find a small case that fails in the same way")
    add("--our-rtl", action="store_true", help="ignore the RTL folder that the case was saved with")
    options.add_design(parser)
    options.add_simulation(parser, sim=None)


def main(arguments: argparse.Namespace) -> int:
    saved = _on_chosen_design(load_case(arguments.case), arguments)
    settings = replace(options.settings(arguments), sim=arguments.sim or saved.sim, rtl=saved.rtl)
    with console.Progress(1 + arguments.shrink, "replaying") as progress:
        runner = Runner(settings, progress.building)
        result = replace(
            replay(saved.case, runner, trace=not arguments.shrink), case=arguments.case
        )
        progress.advance()
        if arguments.shrink and result.failure:
            result = shrink(result, runner)
            console.say(
                f"shrunk from {case_size(saved.case)}\n         to {case_size(result.job.case())}"
            )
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


def _on_chosen_design(saved: SavedCase, arguments: argparse.Namespace) -> SavedCase:
    """By default the RTL that it failed on: a pass on some other RTL would mislead."""
    case = saved.case
    if arguments.design:
        design = load_design(arguments.design)
        if design.block != case.block:
            raise UsageError(f"{arguments.case}: it is a case for {case.block}, not {design.block}")
        case = replace(case, design=design)
    rtl = arguments.rtl or (None if arguments.our_rtl else saved.rtl)
    if rtl and not arguments.rtl and not rtl.is_dir():
        raise UsageError(
            f"{arguments.case}: it ran on the RTL in {rtl}, which is not here; "
            "give that folder with --rtl, or use --our-rtl"
        )
    if case.design and (gone := [s for s in case.design.sources if not Path(s).is_file()]):
        raise UsageError(f"{arguments.case}: it ran on {gone[0]}, which is not here; give --design")
    return replace(saved, case=case, rtl=rtl)
