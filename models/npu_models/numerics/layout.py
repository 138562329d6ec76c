"""Bit layouts of packets and beats, lowest bit first."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from npu_models.numerics.errors import ParameterError

WIDEST_FIELD = 1 << 16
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

    @property
    def dtype(self) -> np.dtype[Any]:
        """int64 where that holds every value, or else Python's own integers."""
        return np.dtype(np.int64 if self.highest < 2**63 else object)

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
class _Window:
    """Some bits of every so many copies of a field, which lie alike within evenly spaced words."""

    copies: slice
    count: int
    start: int  # in bytes
    step: int
    dtype: np.dtype[Any]
    shift: int  # of those bits within the word
    lowest: int  # of those bits within the field
    bits: int

    def of(self, rows: NDArray[np.uint8]) -> NDArray[Any]:
        shape, strides = (len(rows), self.count), (rows.shape[1], self.step)
        return np.ndarray(shape, self.dtype, rows, self.start if len(rows) else 0, strides)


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

    @cached_property
    def windows(self) -> list[_Window]:
        """No two words of one window overlap, so numpy can work on all of them at once."""
        period, windows = 8 // math.gcd(self.stride, 8), []
        most_shift = 7 if self.stride % 8 else self.offset % 8
        while period * self.stride < 8 * _word_bytes(min(32, self.field.bits) + most_shift):
            period *= 2
        for first, lowest in itertools.product(
            range(min(period, self.count)), range(0, self.field.bits, 32)
        ):
            start, shift = divmod(self.offset + first * self.stride + lowest, 8)
            bits, copies = min(32, self.field.bits - lowest), slice(first, None, period)
            count, dtype = (
                len(range(self.count)[copies]),
                np.dtype(f"<u{_word_bytes(shift + bits)}"),
            )
            windows.append(
                _Window(copies, count, start, period * self.stride // 8, dtype, shift, lowest, bits)
            )
        return windows

    def write(self, rows: NDArray[np.uint8], values: NDArray[Any]) -> None:
        """Into rows where this field is still zero."""
        for window in self.windows:
            part = values[:, window.copies] if values.shape[1] > 1 else values
            if part.dtype == object:
                part = part >> window.lowest & (1 << window.bits) - 1
            elif window.lowest:
                part = part.astype(np.int64) >> window.lowest
            part, words = part.astype(window.dtype), window.of(rows)
            if window.bits == 8 * part.itemsize:
                words[...] = part
            else:
                words |= (part & (1 << window.bits) - 1) << window.shift


def _word_bytes(bits: int) -> int:
    return next(size for size in (1, 2, 4, 8) if 8 * size >= bits)


class Layout:
    """Packs named fields into rows of little-endian bytes, and back."""

    def __init__(self, *parts: Field | Lanes) -> None:
        self.arguments = parts
        self.slots: dict[str, Slot] = {}
        self.bits = 0
        lane_of_bit = [np.zeros(0, np.int64)]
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
            lane_of_bit.append(np.arange(lanes.count).repeat(stride))
        self.bytes = -(-self.bits // 8)
        # The lowest lane with a bit in each byte, which decides that byte's tkeep
        self.lane_of_byte = np.minimum.reduceat(
            np.concatenate(lane_of_bit), np.arange(0, self.bits, 8)
        )

    def __repr__(self) -> str:
        return f"Layout({self.bits} bits, {list(self.slots.values())})"

    def pack(self, values: Mapping[str, ArrayLike], rows: int) -> NDArray[np.uint8]:
        """Each value is broadcast to [rows, copies of its field]."""
        constant, varying = np.zeros((1, self._room), np.uint8), []
        for name, slot in self.slots.items():
            given = np.atleast_2d(values[name])
            given = given[:1] if given.strides[0] == 0 else given  # the same in every row
            if given.dtype.kind not in "iu" or slot.field.dtype == object:
                given = given.astype(slot.field.dtype)
            ends = given.flat if given.size <= 2 else (given.min(), given.max())
            if {slot.field.check(int(end)) for end in ends} <= {0}:
                continue
            if len(given) not in (1, rows) or given.shape[1:] not in ((1,), (slot.count,)):
                raise ParameterError(f"{name} has shape {given.shape}, not {(rows, slot.count)}")
            if len(given) == 1:
                slot.write(constant, given)
            else:
                varying.append((slot, given))
        shape = rows, self._room
        packed = constant.repeat(rows, axis=0) if constant.any() else np.zeros(shape, np.uint8)
        for slot, given in varying:
            slot.write(packed, given)
        return packed[:, : self.bytes]

    def pack_one(self, values: Mapping[str, int]) -> NDArray[np.uint8]:
        """One row of a layout without lanes; far quicker than `pack` for a header."""
        row = sum(
            (slot.field.check(int(values[name])) & ((1 << slot.field.bits) - 1)) << slot.offset
            for name, slot in self.slots.items()
        )
        return np.frombuffer(row.to_bytes(self.bytes, "little"), np.uint8)

    def unpack(self, rows: NDArray[np.uint8], name: str) -> NDArray[Any]:
        """One field of each row, as [rows, copies of the field]."""
        slot = self.slots[name]
        padded = np.empty((len(rows), self._room), np.uint8)
        padded[:, : self.bytes] = rows[:, : self.bytes]
        values = np.empty((len(rows), slot.count), slot.field.dtype)
        for window in slot.windows:
            words, width = window.of(padded), 8 * window.dtype.itemsize
            if spare := width - window.shift - window.bits:
                words = words << spare
            if slot.field.signed and window.lowest + window.bits == slot.field.bits:
                words = words.view(f"<i{window.dtype.itemsize}")
            if window.bits < width:
                words = words >> width - window.bits
            if window.lowest:
                values[:, window.copies] |= words.astype(values.dtype) << window.lowest
            else:
                values[:, window.copies] = words
        return values

    @cached_property
    def _room(self) -> int:
        """The bytes of a row in which no window reaches past the end."""
        windows = (window for slot in self.slots.values() for window in slot.windows)
        ends = (n.start + (n.count - 1) * n.step + n.dtype.itemsize for n in windows)
        return max([self.bytes, *ends])
