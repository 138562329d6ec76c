"""Plant faults with Yosys, and score how many the benches and the proofs catch."""

import argparse
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from npu_dv.commands import options
from npu_dv.commands.scope import Scope, add_scope
from npu_dv.kit.bench.tests import BULK
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.run import console
from npu_dv.kit.signoff.mutation import BaselineError, Campaign
from npu_dv.npu.claims import FINDER
from npu_dv.npu.contracts import contract_of


@dataclass(frozen=True)
class Mark:
    """What sign-off asks for."""

    mutants: int
    each_block: float
    overall: float

    def is_met(self, figures: dict[str, Any]) -> bool:
        return bool(figures["score"] >= self.each_block and figures["overall"] >= self.overall)


OURS, THEIRS = Mark(300, 0.98, 0.99), Mark(100, 0.95, 0.95)


def add_options(parser: argparse.ArgumentParser) -> None:
    count, seed = options.whole_number(1, 10_000), options.whole_number(0, 2**31 - 1)
    about = f"in each block (default: {OURS.mutants}, or {THEIRS.mutants} with --design)"
    parser.add_argument("--mutants", type=count, help=about)
    parser.add_argument("--seed", type=seed, default=1, help="by which the mutants are sampled")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scope(parser)
    add_options(parser)


def main(arguments: argparse.Namespace) -> int:
    scope, mark = Scope.of(arguments), THEIRS if arguments.design else OURS
    count, seed = arguments.mutants or mark.mutants, arguments.seed
    if len(scope.targets) < len(scope.selection.suite.names):  # "overall" is of all the blocks
        mark = Mark(mark.mutants, mark.each_block, mark.each_block)
    if not (finder := FINDER if find_spec("bitwuzla") else ""):
        console.say("No claim is tried on the survivors, as Bitwuzla is not installed.", "yellow")
    jobs, blocks = [job for job in scope.jobs() if job.transport == BULK], {}
    for block in scope.targets:
        folder = scope.settings.output / "mutate" / f"{block}-{seed}-{count}-{scope.sources}"
        tests = [job for job in jobs if job.block == block]
        try:
            campaign = Campaign(tests, scope.settings, folder, console.say, scope.sources)
            contract = contract_of(tests[0].bench)
            blocks[block] = campaign.run(Yosys.find(), count, seed, contract, finder)
        except BaselineError as error:
            console.say(f"{error}\nGet the regression to pass first.", "red")
            return scope.finish("mutate", figures_of({}, seed, mark), passed=False)
        _tell_mutants(blocks[block])
    figures = figures_of(blocks, seed, mark)
    _tell_scores(figures)
    if count < mark.mutants:
        console.say(f"Sign-off needs {mark.mutants} mutants or more.", "yellow")
    return scope.finish("mutate", figures, passed=mark.is_met(figures), whole=count >= mark.mutants)


def figures_of(blocks: dict[str, Any], seed: int, mark: Mark) -> dict[str, Any]:
    killed = sum(each["killed"] for each in blocks.values())
    survived = sum(len(each["survivors"]) for each in blocks.values())
    return {
        "score": min((each["score"] for each in blocks.values()), default=0.0),
        "target": mark.each_block,
        "overall": killed / max(1, killed + survived),
        "overall_target": mark.overall,
        "seed": seed,
        "blocks": blocks,
    }


def _tell_mutants(block: dict[str, Any]) -> None:
    for each in block["refuted"]:
        unseen = "" if each["replayed"] else ", with no case that fails in simulation"
        console.say(f"  killed by {each['claim']}{unseen}: {each['place']}  {each['change']}")
    for place, change in block["survivors"]:
        console.say(f"  survived: {place}  {change}")


def _tell_scores(figures: dict[str, Any]) -> None:
    lists = ("refuted", "survivors", "equivalent")
    console.table(
        ("block", "mutants", "killed", "only by a proof", "survived", "proved equivalent", "score"),
        (
            (
                name,
                b["mutants"],
                b["killed"],
                *(len(b[each]) for each in lists),
                f"{b['score']:.1%}",
            )
            for name, b in figures["blocks"].items()
        ),
    )
    overall = f", and {figures['overall_target']:.0%} overall"
    console.say(
        f"Overall {figures['overall']:.1%}. The pass mark is {figures['target']:.0%} in each block"
        f"{overall * (figures['overall_target'] > figures['target'])}."
    )
