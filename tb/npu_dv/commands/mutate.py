"""Plant faults with Yosys, and score how many the benches catch."""

import argparse
from typing import Any

from npu_dv.commands import options
from npu_dv.commands.scope import Scope, add_scope
from npu_dv.kit.bench.tests import BULK
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.run import console
from npu_dv.kit.signoff.mutation import BaselineError, Campaign

TARGET, ENOUGH_MUTANTS = 0.95, 100


def add_options(parser: argparse.ArgumentParser) -> None:
    count, seed = options.whole_number(1, 10_000), options.whole_number(0, 2**31 - 1)
    parser.add_argument("--mutants", type=count, default=ENOUGH_MUTANTS, help="in each block")
    parser.add_argument("--seed", type=seed, default=1, help="by which the mutants are sampled")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scope(parser)
    add_options(parser)


def main(arguments: argparse.Namespace) -> int:
    scope, count, seed = Scope.of(arguments), arguments.mutants, arguments.seed
    jobs, blocks = [job for job in scope.jobs() if job.transport == BULK], {}
    for block in scope.targets:
        folder = scope.settings.output / "mutate" / f"{block}-{seed}-{count}-{scope.sources}"
        tests = [job for job in jobs if job.block == block]
        try:
            blocks[block] = Campaign(tests, scope.settings, folder, console.say, scope.sources).run(
                Yosys.find(), count, seed
            )
        except BaselineError as error:
            console.say(f"{error}\nGet the regression to pass first.", "red")
            return scope.finish("mutate", _figures({}, seed), passed=False)
        for place, change in blocks[block]["survivors"]:
            console.say(f"  survived: {place}  {change}")
    console.table(
        ("block", "mutants", "killed", "survived", "proved equivalent", "score"),
        (
            (
                name,
                b["mutants"],
                b["killed"],
                len(b["survivors"]),
                len(b["equivalent"]),
                f"{b['score']:.1%}",
            )
            for name, b in blocks.items()
        ),
    )
    if count < ENOUGH_MUTANTS:
        console.say(f"Sign-off needs {ENOUGH_MUTANTS} mutants or more.", "yellow")
    figures = _figures(blocks, seed)
    return scope.finish(
        "mutate", figures, passed=figures["score"] >= TARGET, whole=count >= ENOUGH_MUTANTS
    )


def _figures(blocks: dict[str, Any], seed: int) -> dict[str, Any]:
    score = min((block["score"] for block in blocks.values()), default=0.0)
    return {"score": score, "target": TARGET, "seed": seed, "blocks": blocks}
