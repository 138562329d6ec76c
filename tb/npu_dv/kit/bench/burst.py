"""Operations that cross the ports in one exchange, with their expected and actual results."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from npu_dv.kit.check.comparison import Expected
from npu_dv.kit.check.rules import Within
from npu_dv.kit.check.scoreboard import Scoreboard
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.loopback import Loopback
from npu_dv.kit.ports.transport import Exchange, Request


@dataclass
class Burst:
    request: Request
    boards: dict[str, Scoreboard]  # for every sink
    phase: int
    operations: Sequence[Any] = ()  # none while it puts settings into the design
    first: int = 0  # the position in its phase of the first operation, or of the one that it serves
    owners: dict[str, list[int]] = field(default_factory=dict)  # the operation behind each expected
    loopbacks: Sequence[Loopback] = ()
    follows_reset: bool = False  # its operations are the first after one
    is_witness: bool = False  # it only shows that an interruption has left nothing behind
    returned: Any = None  # by a driver
    exchange: Exchange = field(init=False)

    @property
    def shows_speed(self) -> bool:
        """Whether it has operations that nothing but the design holds up."""
        request = self.request
        return (
            bool(self.operations)
            and request.drain
            and request.traffic.is_calm
            and not self.loopbacks
        )

    def outputs(self) -> list[list[Expected]]:
        """For each operation, its expected tensors with the design's values in their place."""
        found: list[list[Expected]] = [[] for _ in self.operations]
        for name, owners in self.owners.items():
            for owner, each in zip(owners, self.boards[name].comparisons(), strict=True):
                is_float = each.expected.rule and not isinstance(each.expected.rule, Within)
                values = (
                    each.typed
                    if is_float
                    else each.actual.astype(
                        self.boards[name].stream.slots[each.expected.field].field.dtype
                    )
                )
                found[owner].append(replace(each.expected, values=values))
        return found


class Observer:
    """What may watch a case being played."""

    def before(self, burst: Burst) -> None:
        """Its boards hold what it should give."""

    def after(self, burst: Burst, failure: Failure | None) -> None:
        """It has run."""
