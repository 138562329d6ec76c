"""Prove each block's arithmetic against the reference, and its AXI-Stream rules."""

import argparse
from importlib.util import find_spec

from npu_dv.commands import options
from npu_dv.commands.scope import add_scope
from npu_dv.kit.core.errors import ToolError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scope(parser)
    about = "only the proofs with these names, in which * is any text (default: all)"
    parser.add_argument("--claim", type=options.names, action="extend", default=[], help=about)
    about = "CPU seconds for each claim about arithmetic (default: its own, mostly 120)"
    seconds = options.whole_number(1, 10**6)
    parser.add_argument("--proof-time", type=seconds, metavar="SECONDS", help=about)


def require_solver() -> None:
    if not find_spec("bitwuzla"):
        raise ToolError("proofs need Bitwuzla, which has wheels for Linux; pip install bitwuzla")


def main(arguments: argparse.Namespace) -> int:
    require_solver()
    from npu_dv.commands.proof_run import run  # here, so that no other command loads the solver

    return run(arguments)
