"""What went wrong in a test."""

import math
from dataclasses import dataclass

from npu_dv.kit.core.archive import tagged


@tagged("Failure")
@dataclass(frozen=True)
class Failure:
    """`lines` are for people. Failures with one `kind` and `subject` fail in the same way."""

    kind: str
    lines: tuple[str, ...]
    cycle: int | None = None
    phase: int | None = None
    operation: int | None = None
    subject: str = ""  # the operator, or the place of an RTL error
    layer: int | None = None
    lane: int | None = None

    @property
    def signature(self) -> str:
        return f"{self.kind} in {self.subject}" if self.subject else self.kind

    def __str__(self) -> str:
        return "\n".join(self.lines)


class CheckError(AssertionError):
    """The design failed a check."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(str(failure))
        self.failure = failure


def earlier(*failures: Failure | None) -> Failure | None:
    """Whichever came first, since a later failure is often only its consequence."""
    found = filter(None, failures)
    return min(found, key=lambda each: math.inf if each.cycle is None else each.cycle, default=None)
