"""The npu-dv command."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from npu_dv.commands import (
    attribute,
    bench,
    cache,
    conformance,
    coverage,
    doctor,
    fetch,
    formal,
    init,
    inspect,
    lint,
    mutate,
    params,
    regress,
    replay,
    report,
    run,
    setup,
    signoff,
    sweep,
    synth,
    waves,
)
from npu_dv.kit.core.errors import ToolError, UsageError
from npu_models import ModelError

COMMANDS = (
    *(init, regress, run, inspect, conformance, fetch, attribute, replay, waves),
    *(lint, coverage, mutate, formal, synth, params, sweep, signoff, report),
    *(bench, doctor, setup, cache),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="npu-dv",
        description="Verify an NPU with cocotb, and run models on its RTL.",
        epilog="Exit status: 0 passed, 1 the design failed, 2 bad usage or input, 3 a tool failed.",
    )
    parser.add_argument("--version", action="version", version=f"npu-dv {version('npu-dv')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        name, about = module.__name__.rpartition(".")[2], module.__doc__
        # Abbreviations would stop working whenever a flag is added.
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(main=module.main)
    return parser


def _interrupt_once(*_: object) -> NoReturn:
    """A second signal must not break off the stopping of simulators and the closing of waves."""
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a user's name may be beyond its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, _interrupt_once)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt_once)
    try:
        arguments = _parser().parse_args(argv)
        return int(arguments.main(arguments))
    except (UsageError, ModelError, ToolError) as error:
        print(f"npu-dv: {error}", file=sys.stderr)
        return 3 if isinstance(error, ToolError) else 2
    except KeyboardInterrupt:
        print("npu-dv: interrupted", file=sys.stderr)
        return 130
