"""The bounds of `Within` that are on all the values of a test, rather than on each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from npu_dv.kit.check.rules import Within
from npu_dv.kit.check.scoreboard import Scoreboard
from npu_dv.kit.core.failure import Failure

# Fewer values are judged as if exact ones made up the rest, so that a small case does not fail
# by chance, and a shrunk one does not fail on a good design.
SMALLEST_SAMPLE = 1000


@dataclass
class _Tally:
    rule: Within
    count: int = 0
    inexact: int = 0
    sizes: float = 0
    total: float = 0
    worst: tuple[float, int, int] = (0, 0, 0)  # the largest error, its cycle and its lane

    def problems(self) -> Iterator[tuple[str, str]]:
        rule, judged = self.rule, max(self.count, SMALLEST_SAMPLE)
        if 1 - self.inexact / judged < rule.exact:
            yield "too few exact", f"only {1 - self.inexact / self.count:.1%} are exact"
        if rule.mean_error is not None and self.sizes / judged > rule.mean_error:
            yield "mean error", f"the mean error is {self.sizes / self.count:.4g} steps"
        if rule.bias is not None and abs(self.total) / judged > rule.bias:
            yield "bias", f"the bias is {self.total / self.count:+.4g} steps"


class Accuracy:
    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}

    def add(self, board: Scoreboard) -> None:
        if not any(isinstance(each.rule, Within) for each in board.expected):
            return
        for comparison in board.comparisons():
            expected, live = comparison.expected, comparison.places >= 0
            if isinstance(expected.rule, Within) and live.any():
                errors = np.where(
                    live, comparison.lanes - expected.values.ravel()[comparison.places], 0
                ).astype(float)
                tally = self._tallies.setdefault(expected.name, _Tally(expected.rule))
                tally.count += int(live.sum())
                tally.inexact += int((np.abs(errors) > 0.5).sum())
                tally.sizes += float(np.abs(errors).sum())
                tally.total += float(errors.sum())
                beat, lane = divmod(int(np.abs(errors).argmax()), errors.shape[1])
                tally.worst = max(
                    tally.worst, (abs(errors[beat, lane]), int(comparison.beats.cycle[beat]), lane)
                )

    def failure(self) -> Failure | None:
        for name, tally in self._tallies.items():
            if problems := dict(tally.problems()):
                size, cycle, lane = tally.worst
                lines = (
                    f"{name}: of {tally.count:,} values, {'; '.join(problems.values())}",
                    f"under {tally.rule}; the worst is {size:.4g} steps off, "
                    f"in lane {lane}, cycle {cycle}",
                )
                return Failure(next(iter(problems)), lines, cycle, subject=name, lane=lane)
        return None
