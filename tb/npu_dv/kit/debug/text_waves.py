"""The cycles around a failure, as a table for a terminal."""

import json
from pathlib import Path
from typing import Any

import pywellen

from npu_dv.kit.core.errors import UsageError


def cycles_as_text(fst: Path, around: int | None, count: int) -> str:
    """A column for each cycle, holding what the rising edge at its end samples."""
    try:
        view = json.loads(fst.with_suffix(".json").read_text())
        waves = pywellen.Waveform(str(fst))
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(
            f"{fst}: it or its .json view cannot be read; run the test again"
        ) from error
    variables = {variable.full_name: variable for variable in waves.all_vars()}
    counter, *signals = (s for group in view["groups"] if group["open"] for s in group["signals"])
    traced = [value for _, value in variables[counter["path"]].signal if isinstance(value, int)]
    centre = next(each for each in (around, view["cycle"], traced[-1]) if each is not None)
    if not traced[0] <= centre <= traced[-1]:
        raise UsageError(f"{fst}: it holds cycles {traced[0]} to {traced[-1]}; choose one of them")
    first = max(traced[0], centre - count * 2 // 3)
    cycles = range(first, min(first + count, traced[-1] + 1))

    ticks = view["ticks_per_cycle"]
    rows = [["cycle", *(f"{'>' * (n == view['cycle'])}{n}" for n in cycles)]]
    for signal in signals:
        if (name := signal["path"].rpartition(".")[2]) != "clk":
            trace = variables[signal["path"]].signal
            rows.append(
                [name, *(_shown(trace.value_at(n * ticks + ticks // 3), signal) for n in cycles)]
            )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        " ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
    return "\n".join([str(fst), *view["note"][:2], "", *lines])


def _shown(value: Any, signal: dict[str, Any]) -> str:
    if not isinstance(value, int):
        return "x"
    if signal["format"] == "signed":
        return str(value - (value >> signal["bits"] - 1 << signal["bits"]))
    return f"{value:x}" if signal["format"] == "hex" else str(value)
