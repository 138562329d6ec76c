"""The bench of an operator, on a user's design that names it as its `block`."""

from pathlib import Path

from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.file_list import anchored, located
from npu_dv.operators.bench import OperatorBench
from npu_dv.operators.eltwise import EltwiseBench
from npu_dv.operators.lookup import LookupBench
from npu_dv.operators.mac_array import MacArrayBench
from npu_dv.operators.pool import PoolBench
from npu_dv.operators.reduce import ReduceBench
from npu_dv.operators.requant import RequantBench
from npu_dv.operators.softmax import SoftmaxBench

OPERATOR_BENCHES: dict[str, type[OperatorBench]] = {
    bench.name: bench
    for bench in (
        MacArrayBench,
        RequantBench,
        SoftmaxBench,
        PoolBench,
        EltwiseBench,
        LookupBench,
        ReduceBench,
    )
}


def operator_bench(block: str) -> type[OperatorBench]:
    if block not in OPERATOR_BENCHES:
        raise UsageError(f"block is {block!r}; use one of {', '.join(OPERATOR_BENCHES)}")
    return OPERATOR_BENCHES[block]


def described(design: Design, origin: Path) -> BenchRef:
    """Paths are taken from the folder of `origin`."""
    located(design, origin)  # to refuse a bad list in the name of its file
    design = anchored(design, origin)  # so that a saved case follows later edits of a list
    try:
        ref = BenchRef.of(operator_bench(design.block), design=design)
        ref.bench.wiring  # noqa: B018 - which checks the ports
    except UsageError as error:
        raise UsageError(f"{origin}: {error}") from error
    return ref
