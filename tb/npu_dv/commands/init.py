"""Write a starter bench for a design of yours, from its ports."""

import argparse
import os
import re
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from npu_dv.kit.bench.starter import Starter
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.file_list import located
from npu_dv.kit.ports.languages import elaborate
from npu_dv.kit.ports.verilog import Verilog
from npu_dv.kit.run import console
from npu_dv.kit.run.note import own_command


def _setting(text: str) -> tuple[str, Any]:
    """A number, a word or path as a string, or else Verilog."""
    name, equals, value = text.partition("=")
    for convert in (partial(int, base=0), float):
        with suppress(ValueError):
            return name, convert(value)
    if not equals or re.fullmatch(r"[\w./-]*|\".*\"", value):
        return name, value.strip('"') if equals else 1
    return name, Verilog(value)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", type=Path, help="Verilog, SystemVerilog or VHDL files, and .f lists")
    add("--top", required=True, metavar="MODULE", help="the module or entity to test")
    add("--output", type=Path, default=Path("bench.py"), metavar="FILE", help="(default: bench.py)")
    add(
        "-I",
        "--include",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="an include folder",
    )
    add("-D", "--define", action="append", default=[], metavar="NAME[=TEXT]", help="a macro")
    add(
        "-P",
        "--parameter",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a number, a string or a type",
    )


def main(arguments: argparse.Namespace) -> int:
    path: Path = arguments.output
    if os.path.lexists(path) or path.suffix != ".py":
        cause = (
            "it exists, and init never overwrites"
            if path.suffix == ".py"
            else "a bench is a .py file"
        )
        raise UsageError(f"{path}: {cause}; give another name with --output")
    paths.require_writable(path)
    home = path.resolve().parent

    def from_home(given: Path) -> str:
        relative = os.path.relpath(given.resolve(), home)
        return str(given) if given.is_absolute() and relative.startswith("..") else relative

    for source in arguments.sources:
        if not source.is_file():
            raise UsageError(f"{source}: no such file; give the design's sources, or a .f list")
    design = Design(
        top=arguments.top,
        sources=list(map(from_home, arguments.sources)),
        include_folders=list(map(from_home, arguments.include)),
        defines={
            name: text or "1"
            for name, _, text in (each.partition("=") for each in arguments.define)
        },
        parameters=dict(arguments.parameter),
    )
    elaboration = elaborate(located(design, home / path.name))
    if elaboration.errors():
        raise elaboration.explained("its ports cannot be trusted; correct it, or give -I or -D")
    starter = Starter(design, elaboration.module)
    with paths.written_whole(path, replacing=False) as scratch:
        scratch.write_text(starter.text, encoding="utf-8")
    console.say(
        "\n".join(
            [
                f"Wrote {path}. Guessed from the names of the ports:",
                *(f"  {each}" for each in starter.guesses),
            ]
        )
    )
    if errors := elaboration.errors(fully=True):
        console.say(f"A simulator may reject what slang does:\n{errors}", "yellow")
    command = shlex.join([own_command(), "regress", "--design", str(path)])
    console.say(
        "A plain vector is one unsigned number; say `lanes=` or `Signed` where it is not.\n"
        f"Fill in its {'driver and ' * starter.needs_driver}reference, and run:  {command}"
    )
    return 0
