"""Close functional coverage, and measure line, branch and toggle coverage of the RTL."""

import argparse
from collections import Counter
from dataclasses import asdict

from npu_dv.commands import options
from npu_dv.commands.scope import Scope, add_scope
from npu_dv.kit.check.bins import RESULTS, scored, share_filled, share_unsaturated
from npu_dv.kit.core import paths
from npu_dv.kit.run import bin_store, console
from npu_dv.kit.run.note import failure_note
from npu_dv.kit.signoff.closure import close
from npu_dv.kit.signoff.code_coverage import KINDS
from npu_dv.kit.sim.simulators import simulator_named

SHOWN_MISSES = 20
TARGETS = {"functional": 1.0, "line": 1.0, "branch": 1.0, "toggle": 0.95}


def add_options(parser: argparse.ArgumentParser) -> None:
    about = "seconds for cases aimed at empty bins (default: 120)"
    parser.add_argument("--budget", type=options.whole_number(0, 10**6), default=120, help=about)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scope(parser)
    add_options(parser)


def main(arguments: argparse.Namespace) -> int:
    scope = Scope.of(arguments)
    simulator = simulator_named(scope.settings.sim)
    targets = TARGETS if simulator.measures_coverage else {"functional": TARGETS["functional"]}
    closure = close(scope.jobs(), scope.settings, arguments.budget, console.say)
    total = bin_store.accumulate(scope.settings.output, scope.sources, closure.hits)
    hits = {name: total[name] for name in closure.hits}
    unfilled = sorted(name for name, count in scored(hits).items() if not count)
    waived = {name: waiver for name in unfilled if (waiver := closure.waiver_of(name))}
    empty = [name for name in unfilled if name not in waived]
    waivers = list(dict.fromkeys(each for own in closure.waivers.values() for each in own))
    figures = {
        "functional": share_filled(
            {name: count for name, count in hits.items() if name not in waived}
        ),
        **closure.code.figures(waivers),
        "unsaturated": share_unsaturated(closure.hits),
        "targets": targets,
        "empty_bins": empty,
        "waived_bins": {name: each.reason for name, each in waived.items()},
        "bins": scored(hits),
    }
    figures["exclusions"] += [
        asdict(each) | {"points": n} for each, n in Counter(waived.values()).items()
    ]
    if not simulator.measures_coverage:
        figures |= dict.fromkeys(KINDS) | {"unmeasured": "line, branch or toggle coverage"}
        console.say(f"not measured: {simulator.name} has no {figures['unmeasured']}", "yellow")
    paths.write_text(scope.settings.output / "report" / "coverage.info", closure.code.lcov())
    console.table(
        ("kind", "covered", "target", "excluded"),
        (
            (
                kind,
                f"{figures[kind]:.2%}",
                f"{target:.0%}",
                figures["points"].get(kind, {}).get("excluded", len(waived)),
            )
            for kind, target in targets.items()
        ),
    )
    if any(name.endswith(RESULTS) for name in closure.hits):
        console.say(f"{figures['unsaturated']:.0%} of int8 results are not saturated")
    if empty:
        console.say(f"still empty: {', '.join(empty)}")
    missed = [
        f"{name}:{number}: {remarks}"
        for name, rows in figures["files"].items()
        for number, (state, _, remarks) in enumerate(rows, start=1)
        if state == "missed"
    ]
    if any(figures[kind] < targets[kind] for kind in KINDS if kind in targets):
        console.say("\n".join([*missed[:SHOWN_MISSES], *["..."] * (len(missed) > SHOWN_MISSES)]))
    for result in closure.failed[:3]:
        console.say(failure_note(result, scope.settings))
    met = all(figures[kind] >= target for kind, target in targets.items())
    return scope.finish("coverage", figures, passed=met and not closure.failed)
