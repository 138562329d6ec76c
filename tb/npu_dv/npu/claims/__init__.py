"""What is proved of each of our blocks, a file a block."""

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.prove.claim import Claim
from npu_dv.npu.block import Block
from npu_dv.operators import claims as of_operators
from npu_dv.operators.bench import OperatorBench

FINDER = f"{__name__}:claims_of"


def claims_of(bench: Bench) -> Iterable[Claim]:
    """Of one of ours, or of a user's. Raises NoClaimError for a user's that has none."""
    if isinstance(bench, Block):
        if find_spec(name := f"{__name__}.{bench.name}"):
            return import_module(name).claims(bench)
        if bench.name not in of_operators.OPERATORS:
            return ()  # it only moves data, between blocks that have claims
    if isinstance(bench, OperatorBench):
        return of_operators.claims(bench)
    return import_module("npu_dv.kit.prove.beat_claim").claims(bench)
