"""Bit layouts of packets and beats, lowest bit first."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from npu_models.errors import ParameterError

WIDEST_FIELD = 63
MOST_LANES = 4096


@dataclass(frozen=True)
class Field:
    """Some bits of a beat. A field whose name starts with `reserved` is sent as zero."""

    name: str
    bits: int
    signed: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.bits <= WIDEST_FIELD:
            raise ParameterError(f"field {self.name} has {self.bits} bits; use 1 to {WIDEST_FIELD}")

    @property
    def lowest(self) -> int:
        return -(1 << (self.bits - 1)) if self.signed else 0

    @property
    def highest(self) -> int:
        return self.lowest + (1 << self.bits) - 1

    def check(self, value: int) -> int:
        if not self.lowest <= value <= self.highest:
            raise ParameterError(
                f"{self.name} is {value}, but its field holds {self.lowest} to {self.highest}"
            )
        return value


class Lanes:
    """Fields that repeat side by side: all of lane 0, then all of lane 1, and so on."""

    def __init__(self, count: int, *fields: Field) -> None:
        if not 1 <= count <= MOST_LANES or not fields:
            raise ParameterError(f"Lanes needs a count from 1 to {MOST_LANES}, and a field")
        self.count = count
        self.fields = fields
        self.arguments = (count, *fields)


@dataclass(frozen=True)
class Slot:
    """Where each copy of a field lies."""

    field: Field
    offset: int
    stride: int
    count: int

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        return self.offset + self.stride * np.arange(self.count)


class Layout:
    """Packs named fields into rows of little-endian bytes, and back."""

    def __init__(self, *parts: Field | Lanes) -> None:
        self.arguments = parts
        self.slots: dict[str, Slot] = {}
        self.bits = 0
        lane_of_bit: list[int] = []
        for part in parts:
            lanes = part if isinstance(part, Lanes) else Lanes(1, part)
            stride = sum(field.bits for field in lanes.fields)
            offset = self.bits
            for field in lanes.fields:
                if not field.name.startswith("reserved"):
                    if field.name in self.slots:
                        raise ParameterError(f"field {field.name} appears twice in one layout")
                    self.slots[field.name] = Slot(field, offset, stride, lanes.count)
                offset += field.bits
            self.bits += stride * lanes.count
            lane_of_bit += [lane for lane in range(lanes.count) for _ in range(stride)]
        self.bytes = -(-self.bits // 8)
        # The lowest lane with a bit in each byte, which decides that byte's tkeep
        self.lane_of_byte = np.array(
            [min(lane_of_bit[n : n + 8]) for n in range(0, self.bits, 8)], np.int64
        )

    def pack(self, values: Mapping[str, ArrayLike], rows: int) -> NDArray[np.uint8]:
        """Each value is broadcast to [rows, copies of its field]."""
        words = np.zeros((self.bytes // 8 + 1, rows), np.uint64)
        for name, slot in self.slots.items():
            field, given = slot.field, np.asarray(values[name], np.int64)
            field.check(int(given.min(initial=0)))
            field.check(int(given.max(initial=0)))
            bits = (given & ((1 << field.bits) - 1)).astype(np.uint64)
            copies = np.broadcast_to(bits, (rows, slot.count)).T
            for offset, copy in zip(slot.offsets.tolist(), copies, strict=True):
                word, shift = divmod(offset, 64)
                words[word] |= copy << np.uint64(shift)
                if shift + field.bits > 64:
                    words[word + 1] |= copy >> np.uint64(64 - shift)
        return np.ascontiguousarray(words.T, "<u8").view(np.uint8)[:, : self.bytes]

    def pack_one(self, values: Mapping[str, int]) -> NDArray[np.uint8]:
        """One row of a layout without lanes; far quicker than `pack` for a header."""
        row = sum(
            (slot.field.check(int(values[name])) & ((1 << slot.field.bits) - 1)) << slot.offset
            for name, slot in self.slots.items()
        )
        return np.frombuffer(row.to_bytes(self.bytes, "little"), np.uint8)

    def unpack(self, rows: NDArray[np.uint8], name: str) -> NDArray[np.int64]:
        """One field of each row, as [rows, copies of the field]."""
        slot = self.slots[name]
        padded = np.zeros((len(rows), self.bytes // 8 * 8 + 16), np.uint8)
        padded[:, : self.bytes] = rows[:, : self.bytes]
        words = padded.view("<u8")
        word, shift = slot.offsets // 64, (slot.offsets % 64).astype(np.uint64)
        bits = words[:, word] >> shift
        if int(shift.max()) + slot.field.bits > 64:
            bits |= words[:, word + 1] << np.uint64(1) << (np.uint64(63) - shift)
        spare = 64 - slot.field.bits
        top = bits << np.uint64(spare)
        values = top.view(np.int64) >> spare if slot.field.signed else top >> np.uint64(spare)
        return values.astype(np.int64, copy=False)
