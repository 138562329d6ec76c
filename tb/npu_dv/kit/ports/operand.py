"""A field once the RTL has given it a width: its values, and its shape in an operation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import listed
from npu_models.numerics.arrays import Array, Shape
from npu_models.numerics.layout import Field, Lanes, Layout

ANY = "any"


@dataclass(frozen=True)
class Framing:
    """How many beats of a port one item of an operation has."""

    shape: Shape = ()  # of a fixed number of beats
    lengths: range | None = None  # of a packet, if that varies
    once: bool = False  # it is sent once an operation, whatever the items
    free: bool = False  # an output of as many beats as the reference gives

    @classmethod
    def of(cls, beats: Any, once: bool) -> "Framing":
        if beats is None or (isinstance(beats, str) and beats == ANY):
            return cls(once=once, free=beats is not None)
        if isinstance(beats, range) and beats and beats.start >= 1 and beats.step > 0:
            return cls(lengths=beats, once=once)
        sizes = listed(beats)
        if not sizes or not all(isinstance(n, int | np.integer) and n >= 1 for n in sizes):
            raise UsageError(
                f"beats is {beats!r}; give a count, a shape, a range of lengths from 1 up, "
                f'or "{ANY}" on an output'
            )
        return cls(tuple(map(int, sizes)), once=once)

    @property
    def in_packets(self) -> bool:
        return bool(self.shape or self.lengths)


@dataclass(frozen=True)
class Operand:
    """Its array has axes for items, beats and lanes, as far as it has any of those."""

    field: Field  # one lane, on the wire
    lanes: Shape = ()
    framing: Framing = Framing()
    limits: tuple[Any, Any] | None = None
    choices: tuple[int, ...] = ()
    per_packet: bool = False
    per_operation: bool = False  # an id, where the whole operation is one packet
    kind: str = "integer"  # or float, mask or id
    float_type: Any = None
    sparse: bool = False  # a mask that may have holes
    rule: Any = None
    implied: bool = False  # by the protocol, so that the reference never hears of it
    same_as: str = ""
    mask: str = ""  # the field that says which of its lanes are live

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def count(self) -> int:
        return math.prod(self.lanes)

    @property
    def lowest(self) -> int:
        return self.limits[0] if self.limits else self.field.lowest

    @property
    def highest(self) -> int:
        return self.limits[1] if self.limits else self.field.highest

    @property
    def dtype(self) -> np.dtype[Any]:
        """Within an operation."""
        return np.dtype(float) if self.float_type else self.field.dtype

    @property
    def plainest(self) -> Any:
        if self.choices:
            return min(self.choices, key=abs)
        if self.float_type and not self.limits:
            return 0
        return 1 if self.kind == "mask" else min(max(0, self.lowest), self.highest)

    def shape(self, items: int, length: int = 1) -> Shape:
        framing = self.framing
        beats = () if self.per_packet else (length,) if framing.lengths else framing.shape
        return (*(() if framing.once else (items,)), *beats, *self.lanes)

    def outside(self, values: Array) -> Array:
        if self.choices:
            return ~np.isin(values, self.choices)
        if self.float_type and not self.limits:
            return np.zeros(values.shape, bool)
        return ~np.asarray((values >= self.lowest) & (values <= self.highest), bool)

    @property
    def allowed(self) -> str:
        if self.choices:
            return "one of " + ", ".join(map(str, self.choices))
        return f"{self.lowest} to {self.highest}"

    def for_reference(self, values: Array) -> Any:
        """A copy, so that no reference can change the stimulus."""
        if self.float_type:
            return values.astype(self.float_type)[()]
        values = values.astype(bool) if self.kind == "mask" else values.copy()
        return values if values.ndim else values.item()

    def on_wire(self, values: Array) -> Array:
        if self.float_type:
            bits = values.astype(self.float_type).view(f"u{self.field.bits // 8}")
            return bits.astype(self.field.dtype)
        return values * self.field.highest if self.kind == "mask" else values


def layout_of(operands: Iterable[Operand]) -> Layout:
    return Layout(*(Lanes(each.count, each.field) for each in operands))
