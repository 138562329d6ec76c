"""Size and depth in Yosys's generic gates, with no latch and no combinational loop."""

import json
import re
from dataclasses import dataclass

from npu_dv.kit.ports.instance import flat_top
from npu_dv.kit.prove.yosys import MAP_SMALL_ARRAYS, Yosys, read_step
from npu_dv.kit.run.target import Target
from npu_dv.kit.sim.data_files import scratch_folder


@dataclass(frozen=True)
class Size:
    cells: int  # gates of up to three inputs, and flip-flops
    flip_flops: int
    memory_bits: int
    depth: int  # gates on the longest path between registers, memories or ports
    problems: list[str]


def synthesize(yosys: Yosys, target: Target) -> Size:
    wiring = target.wiring
    with scratch_folder(target.data) as folder:
        yosys.run(
            folder,
            read_step(folder, wiring),
            "opt_clean",  # else a static function's unread variables have a driver for each caller
            "tee -q -o check.txt check",
            f"synth -flatten -top {flat_top(wiring)} -noshare -nofsm -run :fine",
            MAP_SMALL_ARRAYS,
            "opt -fast",
            "memory_unpack",
            "tee -q -o memories.json stat -json",
            "memory_collect",
            "techmap",
            "opt_expr -mux_bool -undriven",
            "opt_merge",
            "opt_clean",
            "tee -q -o cells.json stat -json",
            "tee -q -o depth.txt ltp -noff t:$mem* %n",
        )
        before, after = (
            json.loads((folder / f"{n}.json").read_text())["design"] for n in ("memories", "cells")
        )
        depth = re.search(r"length=(\d+)", (folder / "depth.txt").read_text())
        problems = re.findall(r"^Warning: (.*)", (folder / "check.txt").read_text(), re.MULTILINE)
    kinds = {kind: n for kind, n in after["num_cells_by_type"].items() if kind.startswith("$_")}
    if latches := sum(count for kind, count in kinds.items() if "LATCH" in kind):
        problems.append(f"{latches} latch bits")
    flip_flops = sum(count for kind, count in kinds.items() if "DFF" in kind)
    return Size(
        sum(kinds.values()),
        flip_flops,
        before["num_memory_bits"],
        int(depth[1]) if depth else 0,
        problems,
    )
