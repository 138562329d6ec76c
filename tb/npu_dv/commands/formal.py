"""Prove the stream cells, each block's AXI-Stream rules, and the rounding shift and clamp."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from npu_dv.commands.scope import Scope, add_scope
from npu_dv.kit.run import console
from npu_dv.kit.signoff.formal import CELL_PROOFS, PROVED, cell_proof, prove, stream_proof
from npu_dv.kit.signoff.yosys import Yosys

add_arguments = add_scope


def main(arguments: argparse.Namespace) -> int:
    scope = Scope.of(arguments)
    designs = scope.designs()
    proofs = [stream_proof(block, design) for block, design in reversed(designs.items())]
    for name, (module, _) in CELL_PROOFS.items():
        users = [d for d in designs.values() if module in {Path(each).stem for each in d.sources}]
        proofs += [cell_proof(name, design) for design in users[:1]]
    with ThreadPoolExecutor(scope.settings.jobs) as pool:
        results = list(pool.map(partial(prove, Yosys.find()), proofs))
    rows = [
        {"name": p.name, "claim": p.claim, "result": r}
        for p, r in zip(proofs, results, strict=True)
    ]
    console.table(("proof", "claim", "result"), (list(row.values()) for row in rows), left=3)
    return scope.finish("formal", {"proofs": rows}, passed=set(results) == {PROVED})
