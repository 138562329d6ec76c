"""One bench for each block, and one for the whole NPU."""

from npu_dv.benches.bench import Bench
from npu_dv.benches.copy import CopyBench
from npu_dv.benches.eltwise import EltwiseBench
from npu_dv.benches.lookup import LookupBench
from npu_dv.benches.mac_array import MacArrayBench
from npu_dv.benches.pool import PoolBench
from npu_dv.benches.reduce import ReduceBench
from npu_dv.benches.requant import RequantBench
from npu_dv.benches.softmax import SoftmaxBench
from npu_dv.benches.top import TopBench
from npu_dv.benches.vpu import VpuBench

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
