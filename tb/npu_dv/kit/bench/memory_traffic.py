"""The ways in which a memory may answer, shared out among a test's kinds of traffic."""

import itertools
from dataclasses import replace

from npu_dv.kit.bench.draw import Draw
from npu_dv.kit.ports.traffic import ADDRESS_FIRST, DATA_FIRST, MemoryTraffic, Traffic
from npu_dv.kit.ports.wiring import Wiring


def with_memory_traffic(patterns: list[Traffic], wiring: Wiring, draw: Draw) -> list[Traffic]:
    """The first pattern stays calm, and one is added in which only the memory is slow."""
    if all(each.kind == "sram" for each in wiring.memories.values()):
        return patterns
    slow = draw.size(100, 30)
    kinds = (
        MemoryTraffic(jitter=12, reorder=True, interleave=True),
        MemoryTraffic(draw.integer(8, slow // 2), order=ADDRESS_FIRST),
        MemoryTraffic(outstanding=1, order=DATA_FIRST),
        MemoryTraffic(2, 6, outstanding=draw.integer(2, 4), reorder=True),
        MemoryTraffic(3, order=DATA_FIRST),
        MemoryTraffic(1, 3, outstanding=1, order=ADDRESS_FIRST),
    )
    pairs = [
        *zip(patterns[1:], itertools.cycle(kinds)),
        (Traffic(), MemoryTraffic(slow // 2, slow, reorder=True, interleave=True)),
    ]
    return [
        patterns[0],
        *(replace(n, memory=replace(kind, seed=draw.integer(1, 2**30))) for n, kind in pairs),
    ]
