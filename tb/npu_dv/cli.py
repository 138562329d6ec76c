"""The npu-dv command. It imports the rest only once it is ready for any way of ending."""

import argparse
import difflib
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from typing import NoReturn

from npu_dv.kit.core.errors import OutputError, ToolError, UsageError
from npu_dv.kit.core.interruption import INTERRUPTED, catch_signals, ignore_signals, signals_held

COMMANDS = (
    *("init", "regress", "run", "inspect", "conformance", "fetch", "attribute", "replay", "waves"),
    *("lint", "coverage", "mutate", "formal", "synth", "params", "sweep", "signoff", "report"),
    *("bench", "doctor", "setup", "cache"),
)
_RUNS_NOTHING = {"-h", "--help", "--version", "--list"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def _parser(names: Sequence[str] = COMMANDS) -> argparse.ArgumentParser:
    from importlib.metadata import version

    parser = _Parser(
        prog="npu-dv",
        description="Verify an NPU with cocotb, and run models on its RTL.",
        epilog="Exit status: 0 passed, 1 the design failed, 2 bad usage or input, 3 a tool failed.",
    )
    parser.add_argument("--version", action="version", version=f"npu-dv {version('npu-dv')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in names:
        module = import_module(f"npu_dv.commands.{name}")
        about = module.__doc__
        # Abbreviations would stop working whenever a flag is added.
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(main=module.main, command=name)
    return parser


def _forget_verdicts(words: Sequence[str], *, broke_off: bool = False) -> None:
    """By the words alone, which may not parse. A broken sign-off keeps the parts that it did."""
    from pathlib import Path

    from npu_dv.kit.core import paths, verdicts

    def value_of(flag: str) -> str:
        given = [n for before, n in pairwise(words) if before == flag]
        given += [n.removeprefix(f"{flag}=") for n in words if n.startswith(f"{flag}=")]
        return given[-1] if given else ""

    if _RUNS_NOTHING.isdisjoint(words):
        named = [each for each in words if each in COMMANDS][:1]
        for command in named or difflib.get_close_matches("".join(words[:1]), COMMANDS, 1, 0.8):
            output = Path(value_of("--build-dir") or paths.DEFAULT_OUTPUT)
            if broke_off and command == "signoff":
                paths.remove(output / "results.xml")
            else:
                verdicts.forget(command, output)
        verdicts.forget_report(Path(value_of("--json")))


def _parser_for(words: Sequence[str]) -> argparse.ArgumentParser:
    """Loading is most of a short run, so only the named command loads, with no garbage sought."""
    gc.disable()
    try:
        return _parser([each for each in words[:1] if each in COMMANDS] or COMMANDS)
    finally:
        gc.freeze()
        gc.enable()


def _run(words: Sequence[str]) -> int:
    try:
        arguments = _parser_for(words).parse_args(words)
    except SystemExit:  # after --help
        return 0
    from npu_dv.commands.environment import apply_environment
    from npu_dv.kit.core import paths, verdicts
    from npu_models.numerics.errors import MissingPackageError, ModelError

    apply_environment(arguments.command, arguments, {each.partition("=")[0] for each in words})
    if arguments.command in verdicts.VERDICTS and _RUNS_NOTHING.isdisjoint(words):
        paths.require_writable(arguments.build_dir / verdicts.VERDICTS[arguments.command][0])
    try:
        return int(arguments.main(arguments))
    except MissingPackageError as error:
        raise ToolError(error) from error
    except ModelError as error:
        raise UsageError(error) from error


def _ending(error: BaseException) -> tuple[int, object] | None:
    """Its exit status and message. None is for a bug of ours, which keeps its traceback."""
    from npu_dv.kit.core.room import NO_ROOM, no_room

    cause = (error.__cause__ or error) if isinstance(error, OutputError) else error
    if INTERRUPTED.is_set() or isinstance(error, KeyboardInterrupt):
        return 130, "interrupted"
    if isinstance(cause, BrokenPipeError):
        return 141, "stopped, as its output was closed"
    if isinstance(error, OutputError):
        return 3, f"its output cannot be written ({error}); send it elsewhere"
    if isinstance(error, OSError):
        place, reason = error.filename or "a file cannot be written", error.strerror or error
        return 3, no_room(place, reason) if error.errno in NO_ROOM else _of_a_file(error)
    if isinstance(error, UsageError | ToolError):
        return 3 if isinstance(error, ToolError) else 2, error
    if isinstance(error, ModuleNotFoundError):
        return 3, f"{error}; install npu-dv again, or delete .venv in a checkout"
    return None


def _of_a_file(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}; see that it is there and that you may use it"


def _flush_output() -> None:
    """What cannot be written is dropped, or Python would try again as it exits."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise OutputError(error.strerror) from error


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    try:
        try:
            with signals_held():
                catch_signals()
                _forget_verdicts(words)
            if isinstance(sys.stdout, io.TextIOWrapper):  # a name may be beyond its encoding
                sys.stdout.reconfigure(errors="backslashreplace")
            status = _run(words)
            _flush_output()
        finally:
            ignore_signals()
        if INTERRUPTED.is_set():
            raise KeyboardInterrupt
        return status
    except (Exception, KeyboardInterrupt) as error:
        ending = _ending(error)
        # Results that are complete outlast a reader that has seen enough.
        with suppress(UsageError, ToolError):
            if not ending or ending[0] != 141:
                _forget_verdicts(words, broke_off=True)
        if not ending:
            raise
        sys.unraisablehook = lambda _: None  # of files that were left half written
    with suppress(OutputError):
        _flush_output()
    with suppress(OSError):
        print(f"npu-dv: {ending[1]}", file=sys.stderr)
    with suppress(OutputError):
        _flush_output()
    if "rattler" in sys.modules:  # its threads may still be at work, and would abort Python's exit
        os._exit(ending[0])
    return ending[0]
