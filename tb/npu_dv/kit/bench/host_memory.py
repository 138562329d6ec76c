"""A driver's regions, and the check that its results had landed when the design said so."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from npu_dv.kit.bench.host_waits import Halt, Waits
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.design import listed
from npu_dv.kit.ports.host.failures import RESPONSES
from npu_dv.kit.ports.host.region import Extent, Region
from npu_models.numerics.arrays import Array

EARLY_DONE, NOT_WRITTEN = "early done", "result not written"


class Memory(Waits):
    _fetched: list[tuple[Region, int]]  # each with the cycle by which it had to have landed

    def place(
        self,
        name: str,
        array: ArrayLike,
        *,
        address: int | None = None,
        align: int | None = None,
        port: str | None = None,
        writable: bool = False,
    ) -> Region:
        """A region that the design may read, with the array's bytes in row-major order."""
        values = np.frombuffer(array, np.uint8) if isinstance(array, bytes) else np.asarray(array)
        extent = self._space.add(
            name,
            values.shape,
            values.dtype.newbyteorder("<"),
            readable=True,
            writable=writable,
            whole=True,
            address=address,
            align=align,
            port=port,
        )
        extent.bytes.view(extent.dtype)[:], extent.landed[:] = values.ravel(), 1
        return self._noted(extent)

    def reserve(
        self,
        name: str,
        shape: Any,
        dtype: DTypeLike = np.int8,
        *,
        address: int | None = None,
        align: int | None = None,
        port: str | None = None,
        readable: bool = False,
    ) -> Region:
        """A region that the design may write, and that nothing has written yet."""
        extent = self._space.add(
            name,
            tuple(map(int, listed(shape))),
            np.dtype(dtype).newbyteorder("<"),
            readable=readable,
            writable=True,
            address=address,
            align=align,
            port=port,
        )
        return self._noted(extent)

    def fetch(self, region: Region) -> Array:
        """Its values. Each must have landed by the time that the design last told the driver."""
        if unlanded(self._live(region), self.signalled):
            raise Halt(better=partial(self._unlanded, region, self.signalled))
        if self._fetched and self._fetched[-1][1] != self.signalled:
            self._fetched.clear()
        self._fetched.append((region, self.signalled))
        return region.values()

    def written(self, region: Region) -> Array:
        """Whether any byte of each element has been written."""
        return np.asarray((self._live(region).landed() >= 0).any(axis=-1))

    def store(self, region: Region, array: ArrayLike) -> None:
        extent = self._live(region).extent
        extent.bytes.view(extent.dtype)[region.places] = array
        extent.landed.reshape(-1, extent.dtype.itemsize)[region.places] = 1

    def release(self, region: Region) -> None:
        """The whole of it. Any later access is stray."""
        self._space.release(self._live(region).extent)

    def fault(self, region: Region, response: str = "SLVERR") -> None:
        """Until the operation ends its bytes answer with this error, and take no write."""
        if response not in RESPONSES[2:]:
            raise UsageError(f"the response is {response!r}; use SLVERR or DECERR")
        if self._live(region).size:
            first, last = (region.address_of(int(n(region.places))) for n in (np.argmin, np.argmax))
            last += region.dtype.itemsize - 1
            self._core.call["fault"](first, last, RESPONSES.index(response))
            element = region.extent.element(first)
            self._faults.append(f"memory gives {response} from {element}, {first:#x} to {last:#x}")
            self._history.note(self._faults[-1])

    def _noted(self, extent: Extent) -> Region:
        self._history.note(f"{extent} is {extent.dtype.name}{list(extent.shape)}")
        return Region(extent)

    def _live(self, region: Region) -> Region:
        if not isinstance(region, Region):
            raise UsageError(
                f"it is a {type(region).__name__}; give what place or reserve returned"
            )
        if region.extent.is_released:
            raise UsageError(f"{region.name} has been released; fetch it before that")
        return region

    def _unlanded(self, region: Region, signalled: int) -> Failure | None:
        failure = unlanded(region, signalled)
        return failure and self._placed(failure)


def unlanded(region: Region, signalled: int) -> Failure | None:
    landed = region.landed().ravel()
    late, never = landed > max(signalled, 0), landed < 0
    if not (wrong := late if late.any() else never).any():
        return None
    element, byte = divmod(first := int(np.argmax(wrong)), region.dtype.itemsize)
    address = region.address_of(element) + byte
    where = f"{region.extent.element(address)} at {address:#x}"
    share = f"{np.count_nonzero(wrong):,} of the {landed.size:,} bytes of {region.name}"
    if late.any():
        lines = (
            f'early "done": the driver was told at cycle {signalled}, and {share} landed later',
            f"  the first is {where}, at cycle {landed[first]}; the last landed at {landed.max()}",
            "  a write has landed only once its response has come",
        )
        return Failure(EARLY_DONE, lines, signalled)
    lines = (
        f"result not written: {share} had no write when the driver was told at cycle {signalled}",
        f"  the first is {where}",
        "  if they are padding, return or fetch a view of the region without them",
    )
    return Failure(NOT_WRITTEN, lines, signalled)
