"""The check that a block works on while its output is held up, until every stage is full."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from npu_dv.kit.bench.burst import Burst
from npu_dv.kit.bench.case import Case
from npu_dv.kit.bench.draw import Draw
from npu_dv.kit.bench.timing import TOO_SLOW
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.design import OUTPUT
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.traffic import Stalls, Traffic
from npu_dv.npu.block import Block

PROMISE = "HELD_RESULTS"  # a parameter of the RTL; other RTL need not buffer as ours does
HOLD = 400  # cycles
BACK_TO_BACK = 3  # the skid buffer's two, and the one that waits for it


class HoldsResults(Block):
    filling_test: ClassVar[str] = "random"  # whose operations fill the block within a hold

    @property
    def turns(self) -> int:
        """The cycles that its requantizer takes for a beat."""
        return self.config.lanes // int(self.design.parameters.get("MULTIPLIERS", 1))

    def traffic(self, draw: Draw) -> list[Traffic]:
        """In the last, the stalls fall on a pipeline that has bubbles in it."""
        patterns = super().traffic(draw)
        seed = patterns[-1].sink.seed
        sink = Stalls(0.05, 40, seed + 1, holds=16, hold=HOLD, gap=60)
        return [*patterns, *[Traffic(Stalls(0.3, 6, seed + 2), sink)] * (not draw.small)]

    def judge(self, case: Case, burst: Burst) -> Failure | None:
        traffic, held = burst.request.traffic, int(self.parameters.get(PROMISE, 0))
        is_sparse = traffic.source.chance and traffic.sink.hold == HOLD
        if not (held and is_sparse and case.timed and case.test == self.filling_test):
            return None
        gaps = [1 if n < BACK_TO_BACK else self.turns for n in range(1, held)]
        return _late(burst.exchange.received[OUTPUT], gaps)


def _late(beats: Beats, gaps: Sequence[int]) -> Failure | None:
    """After a hold, each result must be offered within its gap from the one before."""
    for first in np.flatnonzero((np.diff(beats.cycle) >= HOLD) & beats.held[1:]) + 1:
        for beat, gap in zip(range(first + 1, len(beats)), gaps, strict=False):
            due = int(beats.cycle[beat - 1]) + gap
            if beats.cycle[beat] > due and not beats.held[beat]:
                line = (
                    f"too slow: result {beat - first + 1} after a hold of the output came at cycle "
                    f"{beats.cycle[beat]:,}; with {PROMISE} of {len(gaps) + 1} it is due at {due:,}"
                )
                return Failure(TOO_SLOW, (line,), due + 1)
    return None
