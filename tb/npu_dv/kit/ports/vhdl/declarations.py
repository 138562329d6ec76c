"""An entity's generics as constants and its ports as signals, to elaborate or to connect."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.verilog import Verilog
from npu_dv.kit.ports.vhdl.text import Entity, Item

_NAME_OR_TIME = r"(?a)[A-Za-z]\w*(\.[A-Za-z]\w*)*|\d[\d.]* (fs|ps|ns|us|ms|sec)|'[01]'"


def declarations(entity: Entity, parameters: Mapping[str, object]) -> list[str]:
    given = {name.lower(): value for name, value in parameters.items()}
    known = {each.name.lower(): each for each in entity.generics}
    if unknown := [name for name in parameters if name.lower() not in known]:
        listed = ", ".join(each.name for each in entity.generics) or "none"
        raise UsageError(f"{entity.name} has no generic {unknown[0]} (it has {listed}); remove it")
    if unset := [n.name for name, n in known.items() if name not in given and not n.default]:
        raise UsageError(
            f"{entity.name} has no default for {', '.join(unset)}; "
            "set each in the bench, or with init's -P"
        )
    lines = []
    for name, each in known.items():
        value = _literal(given[name], each) if name in given else each.default
        if name in given and "npu_dv_type" in value:
            lines.append(f"subtype npu_dv_type_{name} is {each.type};")
        lines.append(f"constant {each.name} : {each.type} := {value};")
    return lines + [f"signal {each.name} : {each.type};" for each in entity.ports]


def _literal(value: object, generic: Item) -> str:
    """The name of its type says what a number or a word stands for. Text stays text."""
    kind = re.split(r"[ (]", generic.type.lower())[0].rpartition(".")[2]
    is_vector = bool(re.search(r"(logic|bit)_vector$|signed$", kind))
    match value:
        case Verilog():
            return value.text
        case int() | np.integer() if kind == "boolean" and value in (0, 1):
            return str(bool(value))
        case int() | np.integer() if kind in ("std_logic", "std_ulogic", "bit") and value in (0, 1):
            return f"'{value:d}'"
        case int() | np.integer() if is_vector:
            return _bits(int(value), generic)
        case bool():
            return str(value)
        case int() | np.integer() if kind != "real":
            return str(value)
        case int() | np.integer() | float() if math.isfinite(value):
            return f"{float(value):.17e}"
        case str() if kind not in ("string", "") and re.fullmatch(_NAME_OR_TIME, value):
            if not is_vector:
                return value
        case list() | tuple() if value:
            element = Item(generic.name, "", "real" * (kind == "real_vector") or "any", "")
            parts = [_literal(each, element) for each in value]
            return f"({'0 => ' * (len(parts) == 1)}{', '.join(parts)})"
    if isinstance(value, str | Path):
        plain = set(range(32, 127)) - set(b'"')
        pieces = (
            chr(b) if b in plain else f'" & character\'val({b}) & "' for b in os.fsencode(value)
        )
        return f'"{"".join(pieces)}"'
    raise UsageError(f"{generic.name} is {value!r}; give a number, a string, a path or a list")


def _bits(number: int, generic: Item) -> str:
    """A bit string as wide as the generic, whose width only GHDL knows."""
    kind = f"npu_dv_type_{generic.name.lower()}"
    width = number.bit_length() + 1
    bits = f'work.npu_dv_pkg.number("{number % (1 << width):0{width}b}", {kind}\'length)'
    is_bit = generic.type.lower().startswith("bit_")
    return f"ieee.std_logic_1164.to_bitvector({bits})" if is_bit else f"{kind}({bits})"
