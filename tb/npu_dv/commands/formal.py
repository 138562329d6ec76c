"""Prove the stream cells, each block's AXI-Stream rules, and the rounding shift and clamp."""

import argparse
import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from npu_dv.commands.scope import Scope, add_scope
from npu_dv.kit.ports.design import VHDL
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.run import console
from npu_dv.kit.signoff.fidelity import require_faithful_netlists
from npu_dv.kit.signoff.formal import NOT_ATTEMPTED, PROVED, Proof, UnprovableError, prove
from npu_dv.kit.signoff.stream_rules import stream_proof
from npu_dv.npu.cell_proofs import cell_proofs

add_arguments = add_scope
_REMEDY = (
    "A proof steps every register on the clock's rising edge. Give it a version of the design "
    "that does so, with enables for gates, or rely on simulation."
)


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
        rows = list(pool.map(partial(_row, Yosys.find()), proofs, traces))
    if any(n.design.language == VHDL for n in targets.values()) and PROVED in (
        n["result"] for n in rows
    ):
        require_faithful_netlists(scope.jobs(), scope.settings)
    console.table(("proof", "claim", "result"), (list(row.values())[:3] for row in rows), left=3)
    for row in rows:
        if "reason" in row:
            console.say(f"{row['name']} is {NOT_ATTEMPTED}: {row['reason']}")
    if any("reason" in row for row in rows):
        console.say(_REMEDY)
    for trace in filter(Path.exists, traces):
        console.say(f"counterexample: {trace}  (open it with npu-dv waves FILE)")
    passed = all(row["result"] == PROVED for row in rows)
    return scope.finish("formal", {"proofs": rows}, passed=passed)


def _row(yosys: Yosys, proof: Proof, trace: Path) -> dict[str, str]:
    row = {"name": proof.name, "claim": proof.claim}
    try:
        return row | {"result": prove(yosys, proof, trace)}
    except UnprovableError as error:
        return row | {"result": NOT_ATTEMPTED, "reason": str(error)}
