"""How long `npu-dv replay --shrink` takes on a block's failure, for one planted bug a block."""

import tempfile
import time
from pathlib import Path

from npu_dv.kit.bench.job import Job
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.run.replay import replay, shrink
from npu_dv.kit.run.runner import Runner, Settings
from npu_dv.npu import rtl
from npu_dv.npu.benches import block_ref, job_of

# Block: the module, its right text and the wrong one
BUGS = {
    "requant": ("npu_scale", "-shift_i[4:0]", "~shift_i[4:0]"),
    "mac_array": ("npu_mac_cell", "first_i ?", "first_i && !shift_i ?"),
    "pool": ("npu_pool_lane", "(24'(count_i) >> 1)", "(24'(count_i) - 1 >> 1)"),
    "eltwise": ("npu_eltwise", "is_raw ? 8'd0 : s_axis_tuser.zero_point", "8'd0"),
    "softmax": ("npu_exp", "32'd790015084", "32'd798015084"),
}


def measure() -> dict[str, object]:
    seconds = {block: round(_seconds(block, *bug), 1) for block, bug in BUGS.items()}
    return {"shrink_s": max(seconds.values()), "shrink_s_by_block": seconds}


def _seconds(block: str, module: str, right: str, wrong: str) -> float:
    """Counts the replay, the search and the small case's traced run, with the builds in place."""
    (source,) = (path for path in rtl.our_files() if path.stem == module)
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
        folder = Path(name)
        (folder / source.name).write_text(source.read_text().replace(right, wrong))
        runner = Runner(Settings(rtl=folder, output=folder))
        job = job_of(Job(block_ref(block), "random", 1).case())
        if replay(job, runner).passed:
            raise ToolError(f"{source}: planting {wrong!r} for {right!r} no longer fails {block}")
        started = time.monotonic()
        shrink(replay(job, runner, trace=False), runner)
        return time.monotonic() - started
