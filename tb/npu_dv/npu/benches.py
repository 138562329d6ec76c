"""Our benches by name: one for each block, for the whole NPU, and for that in its chip."""

from npu_dv.kit.bench.case import Case
from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.loading import BenchRef
from npu_dv.npu.block import Block, all_blocks
from npu_dv.npu.soc.bench import SocBench
from npu_dv.npu.softmax_parts import PARTS
from npu_dv.npu.top.bench import TopBench
from npu_dv.operators.described import operator_bench
from npu_models import NpuConfig

BENCHES: dict[str, type[Block]] = all_blocks() | {n.name: n for n in (TopBench, SocBench)}


def block_ref(block: str, config: NpuConfig | None = None) -> BenchRef:
    return BenchRef.of(BENCHES[block], config or NpuConfig())


def ref_of(case: Case) -> BenchRef:
    """The bench that a case was drawn by. A user's file is run."""
    if case.source:
        return BenchRef(case.source.path, case.source.class_name, case.config)
    if case.design:
        return BenchRef.of(operator_bench(case.block), design=case.design)
    if case.block in PARTS:
        return BenchRef.of(PARTS[case.block])
    return block_ref(case.block, case.config)


def job_of(case: Case, *, record: bool = False) -> Job:
    return Job.of(ref_of(case), case, record=record)
