"""One bench for each block, and one for the whole NPU."""

from npu_dv.kit.bench.bench import Bench
from npu_dv.npu.blocks.copy import CopyBench
from npu_dv.npu.blocks.vpu import VpuBench
from npu_dv.npu.top.bench import TopBench
from npu_dv.operators.eltwise import EltwiseBench
from npu_dv.operators.lookup import LookupBench
from npu_dv.operators.mac_array import MacArrayBench
from npu_dv.operators.pool import PoolBench
from npu_dv.operators.reduce import ReduceBench
from npu_dv.operators.requant import RequantBench
from npu_dv.operators.softmax import SoftmaxBench

BENCHES: dict[str, type[Bench]] = {
    bench.name: bench
    for bench in (
        MacArrayBench,
        RequantBench,
        SoftmaxBench,
        PoolBench,
        EltwiseBench,
        LookupBench,
        ReduceBench,
        CopyBench,
        VpuBench,
        TopBench,
    )
}
