"""Stall patterns. hdl/npu_dv_pkg.sv draws the same sequence, so both transports agree."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from npu_dv.kit.core.archive import tagged
from npu_models.numerics.errors import ParameterError


@tagged("Stalls")
@dataclass(frozen=True)
class Stalls:
    """On each free cycle, with probability `chance`, a pause of 1 to `longest` cycles starts."""

    chance: float = 0.0
    longest: int = 1
    seed: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.chance < 1:
            raise ParameterError(
                f"a stall chance must be at least 0 and below 1, not {self.chance}"
            )
        if not 1 <= self.longest < 2**16:
            raise ParameterError(f"the longest stall must be 1 to 65535 cycles, not {self.longest}")

    @property
    def threshold(self) -> int:
        return int(self.chance * 2**16)

    @property
    def first_state(self) -> int:
        # Spread small seeds, and avoid zero, where xorshift would stay.
        return self.seed * 0x9E3779B1 % (2**32 - 1) + 1

    def pauses(self) -> Iterator[bool]:
        """For each cycle, whether it is paused."""
        state, left, threshold = self.first_state, 0, self.threshold
        while True:
            if left:
                left -= 1
                yield True
                continue
            state ^= state << 13 & 0xFFFFFFFF
            state ^= state >> 17
            state ^= state << 5 & 0xFFFFFFFF
            paused = state & 0xFFFF < threshold
            left = (state >> 16) * self.longest >> 16 if paused else 0
            yield paused


@tagged("Traffic")
@dataclass(frozen=True)
class Traffic:
    source: Stalls = field(default_factory=Stalls)
    sink: Stalls = field(default_factory=Stalls)
    ready_after_valid: bool = False
    only: str | None = None  # the one port that pauses

    @classmethod
    def random(cls, chance: float, seed: int, longest: int = 1) -> "Traffic":
        return cls(Stalls(chance, longest, 2 * seed), Stalls(chance, longest, 2 * seed + 1))

    def reseeded(self, step: int) -> "Traffic":
        source, sink = (replace(n, seed=n.seed + 104_729 * step) for n in (self.source, self.sink))
        return replace(self, source=source, sink=sink)

    def __str__(self) -> str:
        parts = [
            f"{self.only or side} pausing {stalls.chance:.0%}"
            + (f" for up to {stalls.longest} cycles" if stalls.longest > 1 else "")
            for side, stalls in (("source", self.source), ("sink", self.sink))
            if stalls.chance
        ]
        return ", ".join(parts + ["ready only after valid"] * self.ready_after_valid) or "no stalls"
