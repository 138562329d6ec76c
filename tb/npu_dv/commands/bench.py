"""Measure speed. Leave the machine otherwise idle."""

import argparse

from npu_dv import paths
from npu_dv.benchmarks import shrinking, transports
from npu_dv.commands import options
from npu_dv.report import console
from npu_dv.runner import Runner, Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_build_dir(parser)


def main(arguments: argparse.Namespace) -> int:
    figures = transports.measure(Runner(Settings(output=arguments.build_dir)))
    figures |= shrinking.measure()
    console.table(("measure", "value"), figures.items())
    console.say(str(paths.write_report(arguments.build_dir, "bench", figures)))
    return 0
