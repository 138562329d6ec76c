"""Calls a user's reference, tests and other methods. What goes wrong there is the bench's error."""

import dis
import inspect
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from npu_dv.kit.bench.tests import Skip
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import BenchError, UsageError

_NOT_THEIRS = (str(paths.PACKAGE), str(paths.MODELS_PACKAGE), sysconfig.get_path("stdlib"), "<")
# Told of each call, so that a slow reference is not taken for a simulator that has hung
heartbeat: Callable[[], None] = lambda: None  # noqa: E731


def is_theirs(file: str) -> bool:
    return not file.startswith(_NOT_THEIRS) and "-packages" not in file


@contextmanager
def blaming(what: str, file: str | Path) -> Iterator[None]:
    """Names the deepest line of the user's. An error that has none is ours, and stays as it is."""
    try:
        yield
    except (Skip, BenchError, InterruptedError):
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [n for n in frames if is_theirs(n.filename) or n.filename == str(file)]
        if isinstance(error, SyntaxError) and error.filename:
            place, said = f"{error.filename}:{error.lineno}", f"SyntaxError: {error.msg}"
        elif theirs and not (str(file).startswith(_NOT_THEIRS)):
            place, plain = (
                f"{theirs[-1].filename}:{theirs[-1].lineno}",
                isinstance(error, UsageError | NotImplementedError),
            )
            said = str(error) if plain else f"{what}{type(error).__name__}: {error}"
        else:
            raise
        raise BenchError(f"{place}: {said}") from error


def place_of(function: Callable[..., Any], *, returning: bool = False) -> str:
    """The file and line of its `def`, or of its last `return`."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return repr(function)
    returns = (n.positions for n in dis.get_instructions(code) if n.opname.startswith("RETURN_"))
    lines = [n.lineno for n in returns if n and n.lineno and returning]
    return f"{code.co_filename}:{max(lines, default=code.co_firstlineno)}"


@cache
def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


def taken_by(
    function: Callable[..., Any], role: str, offered: Mapping[str, Any], skipped: int = 0
) -> Mapping[str, Any]:
    """Those of `offered` that it names, after its first few parameters."""
    parameters = [n for n in _parameters(function)[skipped:] if n.kind is not n.VAR_POSITIONAL]
    wanted = [
        n.name
        for n in parameters
        if n.kind is not n.VAR_KEYWORD and (n.default is n.empty or n.name in offered)
    ]
    if unknown := [name for name in wanted if name not in offered]:
        raise BenchError(
            f"{place_of(function)}: {role} takes {unknown[0]}, which is no field; "
            f"use {', '.join(offered)}"
        )
    everything = any(each.kind is each.VAR_KEYWORD for each in parameters)
    return offered if everything else {name: offered[name] for name in wanted}


def call(function: Callable[..., Any], role: str, offered: Mapping[str, Any], *first: Any) -> Any:
    """Gives it those of `offered` that it names."""
    taken = taken_by(function, role, offered, len(first))
    heartbeat()
    with blaming(f"{role} raised ", file_of(function)):
        return function(*first, **taken)


def file_of(function: Callable[..., Any]) -> str:
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))
