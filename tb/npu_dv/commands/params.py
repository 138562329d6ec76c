"""Run the regression on a smaller array, on a larger one, and on a lean int8-only build."""

import argparse
from dataclasses import replace

from npu_dv.commands import options
from npu_dv.commands.scope import Scope, add_scope
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.run import console
from npu_dv.kit.run.regression import regress
from npu_dv.kit.run.runner import exit_status
from npu_dv.npu.suite import our_suite

SIZES = ("ROWS=4,LANES=4", "ROWS=16,LANES=16", "REQUANT_LANES=2,VECTOR_UNIT=0")

add_arguments = add_scope


def main(arguments: argparse.Namespace) -> int:
    if arguments.design:
        raise UsageError(
            f"{arguments.design}: it has no list of sizes; run the regression with PARAMS for each"
        )
    scope, sizes = Scope.of(arguments), {}
    for size in SIZES:
        console.say(size, "bold")
        selection = replace(scope.selection, suite=our_suite(options.config(size)))
        output = scope.settings.output / "params" / size.replace("=", "").replace(",", "_")
        sizes[size] = exit_status(regress(selection, replace(scope.settings, output=output))) == 0
    return scope.finish("params", {"sizes": sizes}, passed=all(sizes.values()))
