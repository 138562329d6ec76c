"""Measure the vector unit's conversions and functions on the RTL, against their error bounds."""

import argparse
import fnmatch
import itertools
from dataclasses import asdict

from npu_dv.commands import options
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.run import console
from npu_dv.kit.run.follow_up import follow_up
from npu_dv.kit.run.note import failure_note
from npu_dv.kit.run.runner import Runner, exit_status
from npu_dv.npu.sweeps import Errors, all_sweeps

JOBS_AT_ONCE = 4  # for each core: a job holds megabytes of inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "names such as exp.fp32.sample; * matches anything"
    parser.add_argument("--test", type=options.names, action="extend", default=[], help=about)
    one_in = options.whole_number(1, 2**24)
    parser.add_argument("--one-in", type=one_in, default=1, metavar="N", help="take only a sample")
    options.add_params(parser)
    options.add_simulation(parser)


def main(arguments: argparse.Namespace) -> int:
    known = {sweep.name: sweep for sweep in all_sweeps()}
    for pattern in arguments.test:
        if not fnmatch.filter(known, pattern):
            raise UsageError(f"no sweep matches {pattern!r}; TEST is one of {', '.join(known)}")
    patterns = arguments.test or ["*"]
    errors = {n: Errors() for n in known if any(fnmatch.fnmatch(n, each) for each in patterns)}
    paths.remove(arguments.build_dir / "report" / "sweep.json")
    jobs = (job for name in errors for job in known[name].jobs(arguments.params, arguments.one_in))
    total = sum(known[name].count for name in errors) // arguments.one_in
    with console.Progress(total, "inputs") as progress:
        runner = Runner(options.settings(arguments), progress.building)
        while some := list(itertools.islice(jobs, JOBS_AT_ONCE * runner.executor.slots)):
            for result in list(runner.run(some)):
                if result.failure or not result.outcome.records:
                    (failed,) = follow_up([result], runner)
                    console.say(failure_note(failed, runner.settings, []))
                    return exit_status([failed])
                name, (phase,) = result.job.test.removeprefix("sweep."), result.job.case().phases
                words, stored = phase.operations[0].inputs[0], result.outcome.records[0][0]
                known[name].judge(words, stored, errors[name])
                progress.advance(words[:, 0].size)

    wrong = [line for each in errors.values() for line in each.wrong[:3]]
    figures = {name: asdict(each) for name, each in errors.items()}
    report = {"passed": not wrong, "one_in": arguments.one_in, "sweeps": figures}
    path = paths.write_report(arguments.build_dir, "sweep", report)
    rows = (
        (
            name,
            n.inputs,
            f"{n.ulps:.3f}",
            f"{n.relative:.2e}",
            f"{n.absolute:.2e}" * bool(n.absolute),
        )
        for name, n in errors.items()
    )
    console.table(("sweep", "inputs", "worst in ulps", "relative", "or absolute"), rows)
    console.say(
        "\n".join([*wrong, f"{'FAILED' if wrong else 'PASSED'}: {len(errors)} sweeps; {path}"])
    )
    return int(bool(wrong))
