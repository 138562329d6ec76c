"""Run a suite of TOSA cases on the RTL, and compare the outputs by each case's rule."""

import argparse
import json
import re
from pathlib import Path

from npu_dv.commands import options
from npu_dv.inference.conformance import SuiteCase, read_suite
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.run import console
from npu_dv.kit.run.follow_up import by_signature, follow_up
from npu_dv.kit.run.note import failure_note
from npu_dv.kit.run.runner import Result, Runner, exit_status
from npu_dv.npu.graph_run import OurNpu, graph_jobs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", type=Path, help="a cases.json, with its graphs beside it")
    parser.add_argument("--json", type=Path, help="a file for the table")
    options.add_params(parser)
    options.add_simulation(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.json:
        if arguments.json.resolve() == arguments.cases.resolve():
            raise UsageError(
                f"{arguments.json}: this run already uses that file; choose another name"
            )
        paths.require_writable(arguments.json)
    cases, jobs = read_suite(arguments.cases, OurNpu(arguments.params)), []
    for number, case in enumerate(cases):  # all with one seed, so that they share a simulator
        (graph,), name = case.plan.graphs, re.sub(r"[^A-Za-z0-9-]", "_", case.name)[:100]
        given = case.plan.first_inputs(case.inputs)
        jobs += graph_jobs(graph, given, arguments.params, 0, 1, 1, f"conformance.{number}.{name}")
    with console.Progress(len(jobs), "cases") as progress:
        runner, results = Runner(options.settings(arguments), progress.building), []
        for result in runner.run(jobs):
            progress.advance()
            results.append(result)
        order = {id(job): number for number, job in enumerate(jobs)}
        results = follow_up(sorted(results, key=lambda result: order[id(result.job)]), runner)

    rows = [_row(case, result) for case, result in zip(cases, results, strict=True)]
    failed = [row for row in rows if not row["passed"]]
    if arguments.json:
        report = {"version": 1, "passed": not failed, "cases": rows}
        paths.write_text(arguments.json, json.dumps(report, indent=1) + "\n")
    console.table(
        ("case", "on the RTL", "rule", "result", "cycles"),
        (
            (n["name"], n["on_rtl"], n["rule"], "pass" if n["passed"] else "FAIL", n["cycles"])
            for n in rows
        ),
        left=4,
    )
    for row in failed:
        console.say(f"{row['name']}: {row['findings']}")
    for leader, *alike in by_signature(results)[:1]:
        console.say(failure_note(leader, runner.settings, alike))
    verdict, style = ("FAILED", "bold red") if failed else ("PASSED", "bold green")
    console.say(
        f"{verdict}: {len(rows) - len(failed)} of {len(rows)} cases pass on {arguments.sim}", style
    )
    return exit_status(results) or int(bool(failed))


def _row(case: SuiteCase, result: Result) -> dict[str, object]:
    record = next(iter(result.outcome.records), None)
    if result.failure or record is None:
        findings = "the RTL differs from the reference" if record else "the run broke off"
    elif not len(record.cycles):
        findings = "it overflows int32, on the RTL and in the reference alike"
    else:
        findings = case.findings(case.plan.last_outputs(record.outputs))
    return {
        "name": case.name,
        "on_rtl": " ".join(dict.fromkeys(n.op for n in case.plan.layers if n.device == "rtl")),
        "rule": str(case.rule),
        "passed": not findings,
        "findings": findings,
        "cycles": int(record.cycles.sum()) if record else 0,
    }
