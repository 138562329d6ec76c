"""An elaborated module's pins as plain data, and the bits that a name such as `a.b[2]` picks."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from npu_dv.kit.core.archive import tagged
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import VERILOG, VHDL
from npu_models.numerics.arrays import Array


@tagged("RtlType")
@dataclass(frozen=True)
class RtlType:
    """Any type as one flat vector. An unpacked array has its lowest index in the lowest bits."""

    bits: int
    signed: bool = False
    element: "RtlType | None" = None
    bounds: tuple[int, int] = (0, 0)  # of an array, as declared
    members: Mapping[str, tuple[int, "RtlType"]] = field(default_factory=dict)  # with offsets
    unpacked: bool = False
    choices: tuple[int, ...] = ()  # of an enum
    declaration: str = ""  # of what is not an unpacked array
    limits: tuple[int, int] | None = None  # of a VHDL integer

    @property
    def indices(self) -> range:
        return range(min(self.bounds), max(self.bounds) + 1)

    @property
    def has_lanes(self) -> bool:
        return self.element is not None and (self.unpacked or self.element.bits > 1)

    def offset_of(self, index: int) -> int:
        assert self.element is not None
        return (
            abs(index - (min(self.bounds) if self.unpacked else self.bounds[1])) * self.element.bits
        )

    def leaves(self, path: str, offset: int = 0) -> Iterator[tuple[str, int, "RtlType"]]:
        """The expression, offset and type of each packed part."""
        if not self.unpacked:
            yield path, offset, self
        elif self.element:
            for index in self.indices:
                yield from self.element.leaves(f"{path}[{index}]", offset + self.offset_of(index))
        else:
            for name, (at, member) in self.members.items():
                yield from member.leaves(f"{path}.{name}", offset + at)


@tagged("Pin")
@dataclass(frozen=True)
class Pin:
    """A port of the top module, or a signal of an interface that is one."""

    name: str
    # input, output or inout; `shared` for an interface's own input, such as its clock; and
    # empty for the signals of an interface without a modport
    direction: str
    type: RtlType

    @property
    def wire(self) -> str:
        return "pin_" + re.sub(r"\W", "__", self.name.replace("]", ""))


@tagged("InterfacePort")
@dataclass(frozen=True)
class InterfacePort:
    name: str
    definition: str
    dimensions: str  # such as [0:3], for an array of them


class _AnyCase(Mapping[str, Any]):
    """VHDL's names, which keep their spelling and match in any case."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._items = {name.lower(): (name, value) for name, value in values.items()}

    def __getitem__(self, name: str) -> Any:
        return self._items[name.lower()][1]

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._items.values())

    def __len__(self) -> int:
        return len(self._items)


@tagged("Module")
@dataclass(frozen=True)
class Module:
    name: str
    pins: Mapping[str, Pin]
    interfaces: tuple[InterfacePort, ...] = ()
    parameters: Mapping[str, int | float | str] = field(default_factory=dict)  # local ones too
    language: str = VERILOG

    def __post_init__(self) -> None:
        if self.language == VHDL:
            object.__setattr__(self, "pins", _AnyCase(self.pins))
            object.__setattr__(self, "parameters", _AnyCase(self.parameters))

    @property
    def listing(self) -> str:
        return "Ports found, with their bits: " + ", ".join(
            name if pin.type.bits == 1 else f"{name}[{pin.type.bits}]"
            for name, pin in self.pins.items()
        )

    def select(self, text: str) -> "Bits":
        """A member of an array of structs has a lane for each element."""
        fold = str.lower if self.language == VHDL else str
        names = [
            n for n in self.pins if f"{fold(text)}.".startswith((f"{fold(n)}.", f"{fold(n)}["))
        ]
        if not names:
            raise WiringError(f"{text} is missing")
        pin = self.pins[max(names, key=len)]
        bits, rest = Bits(pin, np.zeros((), int), pin.type), text[len(pin.name) :].replace(" ", "")
        while rest:
            if not (step := _STEP.match(rest)):
                raise WiringError(f"{text} is not a name, a member, an element or a slice")
            member, first, second = step.groups()
            if member:
                bits = bits.member(fold(member), text)
            else:
                bits = bits.part(int(first), None if second is None else int(second), text)
            rest = rest[step.end() :]
        return bits


class WiringError(UsageError):
    """The description does not fit the RTL's ports."""


_STEP = re.compile(r"\.([\w$]+)|\[(-?\d{1,9})(?::(-?\d{1,9}))?\]")


@dataclass(frozen=True)
class Bits:
    """Values of one type within a pin, at each of `offsets`."""

    pin: Pin
    offsets: Array
    type: RtlType

    def in_lanes(self) -> "Bits":
        """With an axis for each dimension of an array."""
        kind = self.type
        if not kind.has_lanes or kind.element is None:
            return self
        steps = [kind.offset_of(index) for index in kind.indices]
        return Bits(self.pin, self.offsets[..., None] + steps, kind.element).in_lanes()

    def member(self, name: str, text: str) -> "Bits":
        each = self.in_lanes()
        if name not in each.type.members:
            known = ", ".join(each.type.members) or "none"
            raise WiringError(f"{text} has no member {name} (its members: {known})")
        offset, kind = each.type.members[name]
        return Bits(self.pin, np.asarray(each.offsets + offset), kind)

    def part(self, first: int, second: int | None, text: str) -> "Bits":
        kind = self.type
        if kind.element is None:
            kind = RtlType(kind.bits, element=RtlType(1), bounds=(kind.bits - 1, 0))
        ends = (first, first if second is None else second)
        if not all(end in kind.indices for end in ends):
            raise WiringError(f"{text} is outside [{kind.bounds[0]}:{kind.bounds[1]}]")
        assert kind.element is not None
        offsets = np.asarray(self.offsets + min(map(kind.offset_of, ends)))
        if second is None:
            return Bits(self.pin, offsets, kind.element)
        low, high = sorted(ends)
        bounds = (high, low) if kind.bounds[0] > kind.bounds[1] else (low, high)
        part = replace(kind, bits=(high - low + 1) * kind.element.bits, bounds=bounds, signed=False)
        return Bits(self.pin, offsets, part)
