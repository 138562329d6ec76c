"""The regions that a design's memory ports share, and the seeded choice of their addresses."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.host.core import Core
from npu_dv.kit.ports.host.region import Extent
from npu_dv.kit.ports.memory_port import MemoryPort
from npu_models.numerics.arrays import Shape

LARGEST_REGION, MOST_REGIONS, PAGE = 1 << 30, 4096, 4096
_TRIES = 40


class AddressSpace:
    def __init__(self, core: Core) -> None:
        self._core, self._ports = core, core.wiring.memories
        self.extents: list[Extent] = []
        self.released: list[Extent] = []  # in this operation, to name a late access
        self._scratch: list[Extent] = []  # which outlast an operation
        self.seed(0, 0)

    @property
    def all_extents(self) -> list[Extent]:
        return [*self.extents, *self._scratch]

    def renew_scratch(self) -> None:
        """After a reset, nothing in a design's own buffers counts as written."""
        old, self._scratch, byte = self._scratch, [], np.dtype(np.uint8)
        for extent in old:
            self._core.call["release"](extent.address)
        for port in (each for each in self._ports.values() if each.is_scratch):
            start, words = port.window.start, (port.window.stop - port.window.start) // port.bytes
            shape = (words, port.bytes)
            self.add(
                port.name, shape, byte, readable=True, writable=True, address=start, port=port.name
            )
            self._scratch.append(self.extents.pop())

    def seed(self, placement: int, expected_bytes: int) -> None:
        self._placement, self._expected_bytes, self._uses = (
            placement,
            expected_bytes,
            Counter[str](),
        )

    def add(
        self,
        name: str,
        shape: Shape,
        dtype: np.dtype[Any],
        *,
        readable: bool,
        writable: bool,
        whole: bool = False,
        address: Any = None,
        align: Any = None,
        port: str | None = None,
    ) -> Extent:
        """`whole` says that the caller is about to fill it."""
        size, ports = math.prod(shape) * dtype.itemsize, self._ports_for(name, port)
        if dtype.hasobject or min(shape, default=1) < 0:
            raise UsageError(f"{name} has shape {shape} and type {dtype}; give numbers of one size")
        if size > LARGEST_REGION or len(self.extents) == MOST_REGIONS:
            raise UsageError(
                f"{name} is past the limit of {MOST_REGIONS} regions, each of up to "
                f"{LARGEST_REGION >> 30} GiB; split it, or release others"
            )
        window, align = self.window(ports), max(n.bytes for n in ports) if align is None else align
        if not (isinstance(align, int | np.integer) and align >= 1):
            raise UsageError(f"align is {align!r}; give a number of bytes, from 1 up")
        if address is None:
            address = self._choose(name, size, int(align), window, ports[0].window.start)
        self._require_room(name, address, size, ports)
        extent = Extent(name, int(address), shape, dtype, readable, writable, ports[0])
        self.extents.append(extent)
        if size:
            pointers = extent.bytes.ctypes.data, extent.landed.ctypes.data
            self._core.call["region"](extent.address, size, *pointers, readable, writable, whole)
        return extent

    def release(self, extent: Extent) -> None:
        if not extent.is_released:
            extent.is_released = True
            self.extents.remove(extent)
            self.released = [*self.released[-15:], extent]
            if extent.size:
                self._core.call["release"](extent.address)

    def clear(self) -> None:
        for extent in list(self.extents):
            self.release(extent)
        self._core.call["fault"](0, 0, 0)

    def window(self, ports: list[MemoryPort]) -> range:
        """What these ports all reach, within the design's address_space."""
        stated = self._core.wiring.design.address_space
        windows = [each.window for each in ports] + ([] if stated is None else [stated])
        return range(max(n.start for n in windows), min(n.stop for n in windows))

    def _ports_for(self, name: str, port: str | None) -> list[MemoryPort]:
        if not self._ports:
            raise UsageError('the design has no memory; add memories={"name": Axi4("prefix")}')
        if port is not None and port not in self._ports:
            raise UsageError(f"{name} is for the port {port!r}; use {', '.join(self._ports)}")
        if port is not None:
            return [self._ports[port]]
        shared = [n for n in self._ports.values() if not n.is_scratch] or [*self._ports.values()]
        window = self.window(shared)
        return shared if window.start < window.stop else shared[:1]

    def _require_room(self, name: str, address: Any, size: int, ports: list[MemoryPort]) -> None:
        if not isinstance(address, int | np.integer):
            raise UsageError(f"the address of {name} is {address!r}; give a whole number")
        start, end = int(address), int(address) + size
        if not any(n.window.start <= start and end <= n.window.stop for n in ports):
            raise UsageError(
                f"{name} would lie at {start:#x} to {end - 1:#x}, which no memory port reaches; "
                "give another address"
            )
        for other in self.all_extents:
            if start < other.end and other.address < end:
                raise UsageError(f"{name} at {start:#x} would overlap {other}; release that first")

    def _choose(self, name: str, size: int, align: int, window: range, origin: int) -> int:
        """It depends on no other region's size, so that a shrunk case keeps its addresses."""
        self._uses[name] += 1
        rng = random.Random(f"{self._placement} {name} {self._uses[name]}")
        guard = max(2 * n.bytes + n.reads_ahead for n in self._ports.values()) + 16
        room = window.stop - window.start
        scattered = _scattered(rng, size, window) if room > 32 * self._expected_bytes else iter(())
        # Where room is short, regions are packed, and last of all without their guards.
        tries = itertools.chain(
            ((each - (each - origin) % align, guard) for each in scattered),
            (
                (each + (origin - each) % align, gap)
                for gap in (guard, 0)
                for each in [window.start, *sorted(n.end + gap for n in self.extents)]
            ),
        )
        for start, gap in tries:
            is_inside = window.start <= start and start + size + gap <= window.stop
            if is_inside and all(
                start >= n.end + gap or start + size + gap <= n.address for n in self.all_extents
            ):
                return start
        if room <= 0:
            raise UsageError(
                f"no address of {name} is both within address_space and reached by its port; "
                "correct that, or the port's base"
            )
        raise UsageError(
            f"{name} needs {size:,} bytes, and {window.start:#x} to {window.stop - 1:#x} has no "
            f"such room beside {len(self.extents)} other regions; make it smaller, or release some"
        )


def _scattered(rng: random.Random, size: int, window: range) -> Iterator[int]:
    """Mostly across, or against, a page's end. Some of those are ends of far larger blocks."""
    widest = max(12, (window.stop - window.start - 1).bit_length() - 1)
    for _ in range(_TRIES if window.stop > window.start else 0):
        block = 1 << (12 if rng.random() < 0.7 else rng.randint(12, widest))
        anywhere = rng.randrange(window.start, window.stop)
        boundary, share = anywhere // block * block, rng.random()
        yield rng.choices(
            (boundary - round(share * size), boundary - size, boundary, anywhere), (6, 1, 1, 2)
        )[0]
