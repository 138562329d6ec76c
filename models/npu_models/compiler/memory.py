"""How tensors lie in the activation memory, and where."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from npu_models.numerics.arrays import Array, Shape


@dataclass(eq=False)
class Buffer:
    """Words of memory, in use from command `first` to command `last`."""

    words: int
    first: int = -1
    last: int = -1
    address: int = 0


@dataclass(frozen=True)
class Image:
    """A tensor's values in row-major order, kept as [block of `lanes` channels][pixel]."""

    height: int
    width: int
    channels: int
    lanes: int

    @classmethod
    def of(cls, shape: Shape, lanes: int) -> "Image":
        *rows, width, channels = (1, 1, *shape)
        return cls(math.prod(rows), width, channels, lanes)

    @property
    def pixels(self) -> int:
        return self.height * self.width

    @property
    def words(self) -> int:
        return self.pixels * -(-self.channels // self.lanes)

    def lies_like(self, other: "Image") -> bool:
        """Whether each value is at the same place in both, given as many values."""

        def is_contiguous(image: Image) -> bool:
            return image.pixels == 1 or image.channels == image.lanes

        return self.channels == other.channels or (is_contiguous(self) and is_contiguous(other))

    def places(self) -> Array:
        """For each [word, lane], the row-major index of the value there, or -1."""
        padded = np.full((self.pixels, self.words // self.pixels * self.lanes), -1)
        padded[:, : self.channels] = np.arange(self.pixels * self.channels).reshape(self.pixels, -1)
        return padded.reshape(self.pixels, -1, self.lanes).swapaxes(0, 1).reshape(-1, self.lanes)


@dataclass(frozen=True)
class Stored:
    image: Image
    buffer: Buffer
    offset: int = 0  # in words, for a part of a tensor

    @property
    def address(self) -> int:
        return self.buffer.address + self.offset

    @classmethod
    def new(cls, shape: Shape, lanes: int) -> "Stored":
        image = Image.of(shape, lanes)
        return cls(image, Buffer(image.words))


def place(uses: Sequence[Sequence[Stored]]) -> int:
    """Allocates the tensors that each command in turn uses, and gives the words that they need."""
    buffers: dict[Buffer, None] = {}
    for command, tensors in enumerate(uses):
        for buffer in (tensor.buffer for tensor in tensors):
            buffer.first, buffer.last = buffer.first if buffer in buffers else command, command
            buffers[buffer] = None
    # Runs of commands that share no tensor are placed apart, so that many bands cost little.
    groups: list[list[Buffer]] = []
    end = -1
    for buffer in buffers:
        groups += [[]] * (buffer.first > end)
        groups[-1].append(buffer)
        end = max(end, buffer.last)
    for group in groups:
        allocate(group)
    return max(buffer.address + buffer.words for buffer in buffers)


def allocate(buffers: Sequence[Buffer]) -> None:
    """Gives each buffer, largest first, the lowest address that is free throughout its life."""
    ordered = sorted(buffers, key=lambda buffer: -buffer.words)
    first, last = np.array([(buffer.first, buffer.last) for buffer in ordered]).T
    for count, buffer in enumerate(ordered):
        overlapping = (first[:count] <= buffer.last) & (last[:count] >= buffer.first)
        buffer.address = 0
        for other in sorted((ordered[n] for n in np.flatnonzero(overlapping)), key=_address):
            if other.address >= buffer.address + buffer.words:
                break
            buffer.address = max(buffer.address, other.address + other.words)


def _address(buffer: Buffer) -> int:
    return buffer.address
