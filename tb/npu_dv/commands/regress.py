"""Run the benches."""

import argparse
from functools import partial

from npu_dv.benches import BENCHES
from npu_dv.commands import options
from npu_dv.regression import MOST_SEEDS, Selection, chosen_tests, regress
from npu_dv.report import console
from npu_dv.runner import exit_status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_names = partial(add, type=options.names, action="extend", default=[])
    add_names("--block", help=f"any of {', '.join(BENCHES)} (default: all)")
    add_names("--test", help="names such as ties or requant.ties; * matches anything")
    add("--seed", type=options.seed, default=1, help="the first seed, or `random` (default: 1)")
    add("--seeds", type=options.whole_number(1, MOST_SEEDS), default=1, help="how many seeds")
    add("--list", action="store_true", help="list the chosen tests and run nothing")
    options.add_params(parser)
    options.add_simulation(parser)


def main(arguments: argparse.Namespace) -> int:
    selection = Selection(
        blocks=arguments.block,
        tests=arguments.test,
        seed=arguments.seed,
        seeds=arguments.seeds,
        config=arguments.params,
    )
    if arguments.list:
        for block, test in chosen_tests(selection):
            console.say(f"{block + '.' + test:26}{BENCHES[block].purpose(test)}")
        return 0
    return exit_status(regress(selection, options.settings(arguments)))
