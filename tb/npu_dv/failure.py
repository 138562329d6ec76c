"""What went wrong in a test."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Failure:
    """`kind` is short and stable, for grouping; `lines` are for people."""

    kind: str
    lines: tuple[str, ...]
    cycle: int | None = None
    phase: int | None = None
    operation: int | None = None

    def __str__(self) -> str:
        return "\n".join(self.lines)


class CheckError(AssertionError):
    """The design failed a check."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(str(failure))
        self.failure = failure
