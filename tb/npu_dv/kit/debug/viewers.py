"""A view of a waveform, as GTKWave's save file and as Surfer's command file."""

import math
from dataclasses import dataclass

SHOWN_CYCLES = 12
_GTKWAVE_FORMATS = {"hex": "@22", "unsigned": "@24", "signed": "@420"}
_GTKWAVE_BIT = "@28"
_SURFER_FORMATS = {"unsigned": "Unsigned", "signed": "Signed"}


@dataclass(frozen=True)
class Signal:
    path: str
    bits: int
    format: str  # hex, unsigned or signed


@dataclass(frozen=True)
class Group:
    name: str
    signals: tuple[Signal, ...]
    open: bool


@dataclass(frozen=True)
class View:
    groups: tuple[Group, ...]
    cycle: int | None  # of the failure
    note: tuple[str, ...]
    ticks_per_cycle: int

    @property
    def marker(self) -> int:
        """The middle of the failing cycle, while its beat is on the bus."""
        return (self.cycle or 0) * self.ticks_per_cycle

    @property
    def start(self) -> int:
        return max(0, self.marker - (SHOWN_CYCLES - 5) * self.ticks_per_cycle)


def gtkwave_file(view: View) -> str:
    zoom = -math.log2(view.ticks_per_cycle * SHOWN_CYCLES / 5.5)
    marker = -1 if view.cycle is None else view.marker
    lines = [f"[timestart] {view.start}", "[size] 1500 900", "[sst_expanded] 0", "[sst_width] 1"]
    lines += ["[signals_width] 360", f"*{zoom:.6f} {marker}" + " -1" * 26]
    for group in view.groups:
        lines += ["@800200" if group.open else "@c00200", f"-{group.name}"]
        for signal in group.signals:
            if signal.bits == 1:
                lines += [_GTKWAVE_BIT, signal.path]
            else:
                lines += [_GTKWAVE_FORMATS[signal.format], f"{signal.path}[{signal.bits - 1}:0]"]
        lines += ["@1000200" if group.open else "@1401200", f"-{group.name}"]
    return "\n".join(lines) + "\n"


def surfer_file(view: View) -> str:
    """Folded groups have no simple form here, so they follow the open ones."""
    lines: list[str] = []
    items = 0
    for group in sorted(view.groups, key=lambda group: not group.open):
        lines.append(f"divider_add {group.name}")
        items += 1
        for signal in group.signals:
            lines.append(f"variable_add {signal.path}")
            if signal.bits > 1 and signal.format in _SURFER_FORMATS:
                # Surfer numbers its rows in hexadecimal, with the digits a to p.
                row = "".join(chr(ord("a") + int(digit, 16)) for digit in f"{items:x}")
                lines += [f"item_focus {row}", f"item_set_format {_SURFER_FORMATS[signal.format]}"]
                lines.append("item_unfocus")
            items += 1
    if view.cycle is not None:
        end = view.start + SHOWN_CYCLES * view.ticks_per_cycle
        lines += [f"marker_set failure {view.marker}", f"cursor_set {view.marker}"]
        lines.append(f"zoom_to {view.start} {end}")
    return "\n".join(lines) + "\n"
