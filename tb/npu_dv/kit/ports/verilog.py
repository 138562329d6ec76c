"""Python values as Verilog text. A user's names and strings stay names and strings."""

import itertools
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from npu_dv.kit.core.archive import tagged
from npu_dv.kit.core.errors import UsageError

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


@tagged("Verilog")
@dataclass(frozen=True)
class Verilog:
    """A parameter's value as source text: a type, or a constant from a package."""

    text: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w$ \[\]:.,'{}()*+-]+", self.text, re.ASCII) or not _paired(
            self.text
        ):
            raise UsageError(
                f"{self.text!r} is not a type or a constant; name one that a package declares"
            )


def _paired(text: str) -> bool:
    depths = list(itertools.accumulate((c == "(") - (c == ")") for c in text))
    return min(depths) >= 0 and depths[-1] == 0


def require_name(name: object) -> None:
    if not (isinstance(name, str) and _IDENTIFIER.fullmatch(name)):
        raise UsageError(f"{name!r} is not a Verilog name; give it as the source spells it")


def literal(value: object, name: str = "a value") -> str:
    match value:
        case Verilog():
            return value.text
        case int() | np.integer():
            number = int(value)
            if abs(number) < 2**31:
                return str(number)
            return f"{'-' * (number < 0)}{number.bit_length() + 1}'sh{abs(number):x}"
        case float() if math.isfinite(value):
            return repr(float(value))
        case str() | Path():
            plain = set(range(32, 127)) - set(b'"\\`')
            text = "".join(chr(b) if b in plain else f"\\{b:03o}" for b in os.fsencode(value))
            return f'"{text}"'
        case list() | tuple() if value:
            return "'{" + ", ".join(literal(each, name) for each in value) + "}"
    raise UsageError(f"{name} is {value!r}; give a number, a string, a path, or Verilog(text)")


def sized(value: int, bits: int) -> str:
    return f"{bits}'h{value & (1 << bits) - 1:x}"


def overrides(parameters: Mapping[str, object]) -> str:
    listed = ", ".join(f".{name}({literal(value, name)})" for name, value in parameters.items())
    return f"#({listed}) " if listed else ""


def vector(bits: int) -> str:
    return f"[{bits - 1}:0] " if bits > 1 else ""


def part_of(signal: str, width: int, offset: int, bits: int) -> str:
    return signal if bits == width else f"{signal}[{offset + bits - 1}:{offset}]"


def joined(parts: Sequence[str]) -> str:
    """The lowest bits come first."""
    return parts[0] if len(parts) == 1 else "{" + ",\n".join(reversed(parts)) + "}"
