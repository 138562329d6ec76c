"""Finds what a proof would get wrong, as it steps all registers together on settled logic."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

Cell: TypeAlias = dict[str, Any]
Bit: TypeAlias = int | str  # a net's number, or a constant
# For a flat design, after which `obstacle` can read it
SURVEY = ("tee -q -o survey.txt check", "write_json survey.json")
_LATCHES = ("$dlatch", "$adlatch", "$dlatchsr", "$sr")
_INVERTS = {"$not": True, "$logic_not": True, "$buf": False, "$pos": False}
_ASYNCHRONOUS = ("ARST", "ALOAD", "SET", "CLR")
_BAD_NETS = {
    "found logic loop": "the design has a combinational loop",
    "multiple conflicting drivers": "a signal has more than one driver",
}


def obstacle(folder: Path, module: str, clock: str = "clk", reset: str = "rst_n") -> str:
    """Why no proof about the surveyed module would hold for the real design, if it is so."""
    checked = (folder / "survey.txt").read_text(errors="replace")
    modules = json.loads((folder / "survey.json").read_text(errors="replace"))["modules"]
    found = list(_Netlist(modules[module], clock, reset).obstacles())
    # To a solver, a net that cannot settle is an assumption that this never happens.
    found += [why for phrase, why in _BAD_NETS.items() if phrase in checked]
    return found[0] + f" (and {len(found) - 1} more)" * (len(found) > 1) if found else ""


class _Netlist:
    def __init__(self, module: dict[str, Any], clock: str, reset: str) -> None:
        self._cells: list[Cell] = [n for n in module["cells"].values() if n["type"][0] == "$"]
        self._nets = module["netnames"]
        self._drivers = {
            bit: (cell, place)
            for cell in self._cells
            for port in ("Y", "Q")
            for place, bit in enumerate(cell["connections"].get(port, ()))
        }
        self._clock, self._reset = (
            self._origin(self._nets[name]["bits"][0])[0] if name in self._nets else None
            for name in (clock, reset)
        )

    def obstacles(self) -> Iterator[str]:
        for cell in self._cells:
            if cell["type"] in _LATCHES:
                yield f"{self._name(cell)} is a latch"
            for bit, rising in _clocks(cell):
                origin, inverted = self._origin(bit)
                if origin != self._clock:
                    yield f"{self._name(cell)} has a gated, derived or second clock"
                elif rising == inverted:
                    yield f"{self._name(cell)} is on the clock's falling edge"
            if not all(self._lasts_a_cycle(*each) for each in _resets(cell)):
                yield f"{self._name(cell)} has an asynchronous reset that comes from logic"
            elif any(isinstance(bit, int) for bit in cell["connections"].get("AD", ())):
                yield f"{self._name(cell)} is loaded asynchronously"

    def _origin(self, bit: Bit) -> tuple[Bit, bool]:
        """The net behind any buffers and inverters, and whether they invert it."""
        inverted, seen = False, set()
        while bit in self._drivers and bit not in seen:
            seen.add(bit)
            cell, place = self._drivers[bit]
            given = cell["connections"].get("A", ())
            if cell["type"] not in _INVERTS or len(given) != len(cell["connections"]["Y"]):
                break
            if cell["type"] == "$logic_not" and len(given) > 1:
                break
            bit, inverted = given[place], inverted != _INVERTS[cell["type"]]
        return bit, inverted

    def _lasts_a_cycle(self, bit: Bit, active: bool) -> bool:
        """Whether a reset is the pin or a synchronizer's, and so has no pulse between edges."""
        origin, inverted = self._origin(bit)
        if origin == self._reset or origin in ("0", "1"):
            return True
        cell, place = self._drivers.get(origin, (None, 0))
        if cell is None or "CLK" not in cell["connections"]:
            return False
        own = [self._origin(each)[0] for each, _ in _resets(cell)]
        value = cell["connections"].get("AD") or cell["parameters"].get("ARST_VALUE", "")[::-1]
        asserted = str(int(active != inverted))
        return not own or (own == [self._reset] and list(value[place : place + 1]) == [asserted])

    def _name(self, cell: Cell) -> str:
        bit = cell["connections"].get("Q", [None])[0]
        names = [name for name, net in self._nets.items() if bit in net["bits"]]
        inside = [name for name in names if name.startswith("dut.")]
        name = cell["parameters"].get("MEMID") or min(inside, key=len, default="a register")
        place = re.search(r"([^/|]+):(\d+)\.\d+[^/|]*$", cell["attributes"].get("src", ""))
        return name.lstrip("\\").removeprefix("dut.") + (
            f" ({place[1]}:{place[2]})" if place else ""
        )


def _flags(cell: Cell, parameter: str) -> list[bool]:
    return [digit == "1" for digit in reversed(cell["parameters"][parameter])]


def _clocks(cell: Cell) -> Iterator[tuple[Bit, bool]]:
    """Each clock, and whether it acts on the rising edge. A write that has none is at fault."""
    pins = cell["connections"]
    if "CLK" in pins:
        yield pins["CLK"][0], _flags(cell, "CLK_POLARITY")[0]
    for side in ("RD", "WR"):
        for port, bit in enumerate(pins.get(f"{side}_CLK", ())):
            if _flags(cell, f"{side}_CLK_ENABLE")[port]:
                yield bit, _flags(cell, f"{side}_CLK_POLARITY")[port]
            elif side == "WR":
                yield "x", True


def _resets(cell: Cell) -> Iterator[tuple[Bit, bool]]:
    """Each asynchronous control, and the level at which it acts."""
    for port in _ASYNCHRONOUS:
        for bit in cell["connections"].get(port, ()):
            yield bit, _flags(cell, f"{port}_POLARITY")[0]
    yield from ((bit, True) for bit in cell["connections"].get("RD_ARST", ()))
