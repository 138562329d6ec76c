"""Prove the stream cells, each block's AXI-Stream rules, and the rounding shift and clamp."""

import argparse
import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from npu_dv.commands.scope import Scope, add_scope
from npu_dv.kit.run import console
from npu_dv.kit.signoff.formal import PROVED, prove
from npu_dv.kit.signoff.stream_rules import stream_proof
from npu_dv.kit.signoff.yosys import Yosys
from npu_dv.npu.cell_proofs import cell_proofs

add_arguments = add_scope


def main(arguments: argparse.Namespace) -> int:
    scope = Scope.of(arguments)
    targets = scope.targets
    proofs = list(filter(None, itertools.starmap(stream_proof, reversed(targets.items()))))
    proofs += [] if arguments.design else cell_proofs(targets.values())
    if not proofs:
        console.say("No output has a handshake, so no stream rule applies.")
        return scope.finish("formal", {"proofs": [], "no_claim": True}, passed=True)
    traces = [scope.settings.output / "waves" / f"{each.name}.vcd" for each in proofs]
    with ThreadPoolExecutor(scope.settings.jobs) as pool:
        results = list(pool.map(partial(prove, Yosys.find()), proofs, traces))
    rows = [
        {"name": p.name, "claim": p.claim, "result": r}
        for p, r in zip(proofs, results, strict=True)
    ]
    console.table(("proof", "claim", "result"), (list(row.values()) for row in rows), left=3)
    for trace in filter(Path.exists, traces):
        console.say(f"counterexample: {trace}")
    return scope.finish("formal", {"proofs": rows}, passed=set(results) == {PROVED})
