"""What is said of code that cannot be followed: the construct, its file and its line."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

import numpy as np

from npu_dv.kit.bench.user_code import is_theirs
from npu_dv.kit.core import paths

_MACHINERY = (str(paths.PACKAGE / "kit"), str(Path(np.__file__).parent), "<")


class CannotFollowError(Exception):
    """`construct` is what was met, `place` its file and line, and `remedy` what may serve."""

    def __init__(self, construct: str, remedy: str = "", place: str | None = None) -> None:
        self.construct, self.remedy = construct, remedy
        self.place = here() if place is None else place
        super().__init__(construct)

    def __str__(self) -> str:
        place, remedy = f"{self.place}: " * bool(self.place), f"; {self.remedy}" * bool(self.remedy)
        return f"{place}cannot follow {self.construct}{remedy}"


class ReferenceRaisesError(CannotFollowError):
    """The function itself raises, on values that are allowed."""

    def __str__(self) -> str:
        return f"{self.place}: {self.construct}"


def here() -> str:
    """The line of followed code that is running."""
    frame, frames = inspect.currentframe(), []
    while frame and frame.f_code.co_name != "follow":
        frames.append((frame, frame.f_lineno))
        frame = frame.f_back
    return place_among(frames)


def place_among(frames: Iterable[tuple[FrameType, int]]) -> str:
    """Innermost first. A user's own line comes before one of a library that it calls."""
    places = [(frame.f_code.co_filename, line) for frame, line in frames]
    places = [each for each in places if not each[0].startswith(_MACHINERY)]
    places = [each for each in places if is_theirs(each[0])] or places
    return "{}:{}".format(*places[0]) if places else ""
