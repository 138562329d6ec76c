"""Close functional coverage, and measure line, branch and toggle coverage of the RTL."""

import argparse

from npu_dv.commands import options
from npu_dv.commands.scope import Scope, add_scope
from npu_dv.kit.check.bins import RESULTS, scored, share_filled, share_unsaturated
from npu_dv.kit.core import paths
from npu_dv.kit.run import bin_store, console
from npu_dv.kit.run.note import failure_note
from npu_dv.kit.signoff.closure import close

TARGETS = {"functional": 1.0, "line": 1.0, "branch": 1.0, "toggle": 0.95}


def add_options(parser: argparse.ArgumentParser) -> None:
    about = "seconds for cases aimed at empty bins (default: 120)"
    parser.add_argument("--budget", type=options.whole_number(0, 10**6), default=120, help=about)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scope(parser)
    add_options(parser)


def main(arguments: argparse.Namespace) -> int:
    scope = Scope.of(arguments)
    closure = close(scope.jobs(), scope.settings, arguments.budget, console.say)
    total = bin_store.accumulate(scope.settings.output, scope.sources, closure.hits)
    hits = {name: total[name] for name in closure.hits}
    empty = sorted(name for name, count in scored(hits).items() if not count)
    figures = {
        "functional": share_filled(hits),
        **closure.code.figures(),
        "unsaturated": share_unsaturated(closure.hits),
        "targets": TARGETS,
        "empty_bins": empty,
        "bins": scored(hits),
    }
    paths.write_text(scope.settings.output / "report" / "coverage.info", closure.code.lcov())
    console.table(
        ("kind", "covered", "target", "excluded"),
        (
            (
                kind,
                f"{figures[kind]:.2%}",
                f"{target:.0%}",
                figures["points"].get(kind, {}).get("excluded", 0),
            )
            for kind, target in TARGETS.items()
        ),
    )
    if any(name.endswith(RESULTS) for name in closure.hits):
        console.say(f"{figures['unsaturated']:.0%} of int8 results are not saturated")
    if empty:
        console.say(f"still empty: {', '.join(empty)}")
    for result in closure.failed[:3]:
        console.say(failure_note(result, scope.settings))
    met = all(figures[kind] >= target for kind, target in TARGETS.items())
    return scope.finish("coverage", figures, passed=met and not closure.failed)
