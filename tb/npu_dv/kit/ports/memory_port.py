"""A memory port once it is wired: its channels, and what the host needs to serve them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

# What an access may show, as Trait in host/cpp/port.h
TRAITS = (
    *("single", "burst", "fixed", "wrap", "narrow", "unaligned", "partial_strobes", "page_end"),
    *("outstanding", "reordered", "interleaved", "data_first", "error"),
)
READ, WRITE = "read", "write"


@dataclass(frozen=True)
class MemoryPort:
    name: str
    kind: str  # axi4, obi or sram
    channels: Mapping[str, str]  # by their role, such as aw
    bytes: int  # of a word
    window: range  # the addresses that it reaches
    reads_ahead: int = 0
    settings: Mapping[str, int] = field(default_factory=dict)  # that only its kind has
    waived: tuple[str, ...] = ()
    bins: tuple[tuple[str, str], ...] = ()  # each a direction and a trait
    unchecked: tuple[str, ...] = ()
    is_scratch: bool = False  # all of it is the design's own
