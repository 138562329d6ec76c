"""What makes a method of a bench a test."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

BULK, PER_BEAT, COCOTBEXT = "bulk", "per_beat", "cocotbext_axi"
Generator = TypeVar("Generator", bound=Callable[..., Iterable[Any]])


@dataclass(frozen=True)
class Test:
    generator: Callable[[Any], Iterable[Any]]
    purpose: str
    transport: str = BULK


class Skip(Exception):  # noqa: N818 - it is no error
    """Raise it in a test that cannot run on this design, with the reason."""


def test(method: Generator) -> Generator:
    """Makes a bench's method a test. It is given a Draw, and yields operations."""
    method.is_test = True  # type: ignore[attr-defined]
    return method


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it wherever it is imported
