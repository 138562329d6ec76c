"""The two ways in which the host is stepped at each rising edge, until it says to stop."""

import ctypes
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from cocotb.triggers import Timer

from npu_dv.kit.ports.host.harness import Vectors
from npu_dv.kit.ports.transport import CLOCK_NS, pulse

PULSE_SECONDS = 0.15
_VALUES = str.maketrans("UXZWLH-uxzwlh", "0000010000001")
_UNKNOWN = str.maketrans("01LHlhUXZW-uxzw", "000000111111111")
_DIGITS = np.frombuffer(b"01XX", np.uint8)


class _Clock:
    def __init__(self, harness: Any) -> None:
        self._harness, self._pulsed = harness, 0.0

    async def run(self) -> None:
        await self._run()
        if time.monotonic() - self._pulsed > PULSE_SECONDS:
            self._pulsed = time.monotonic()
            pulse()

    async def _run(self) -> None:
        raise NotImplementedError


class _InVerilator(_Clock):
    """The simulator's main loop makes the clock, and the harness calls the host."""

    async def _run(self) -> None:
        served = self._harness.host_served
        self._harness.host_requests.value = request = int(served.value) + 1
        while served.value != request:
            await served.value_change
        await Timer(1, "ns")  # lets the rest of that clock edge happen


class _InPython(_Clock):
    """What the design gives is read at the falling edge, and the answer waits in a register."""

    def __init__(self, harness: Any, vectors: Vectors, step: Callable[[bytes, Any], int]) -> None:
        super().__init__(harness)
        list(harness)  # GHDL finds a name in backslashes only by going through them all
        self._step, self._seen_bytes = step, 4 * vectors.seen_words
        self._driven = ctypes.create_string_buffer(8 * vectors.driven_words)
        self._last_driven = b""
        self._half = Timer(CLOCK_NS // 2, "ns")

    async def _run(self) -> None:
        clk, seen, size, stop = self._harness.clk, self._harness.host_seen, self._seen_bytes, 0
        while not stop:
            text = str(seen.value)
            halves = (int(text.translate(each), 2) for each in (_VALUES, _UNKNOWN))
            stop = self._step(b"".join(n.to_bytes(size, "little") for n in halves), self._driven)
            if (driven := self._driven.raw) != self._last_driven:
                self._last_driven = driven
                bits = np.unpackbits(np.frombuffer(driven, np.uint8), bitorder="little")
                values, unknown = bits.reshape(2, -1)[:, ::-1]
                self._harness.host_next.value = _DIGITS[values + 2 * unknown].tobytes().decode()
            clk.value = 0
            await self._half
            clk.value = 1
            await self._half


def clock_for(harness: Any, vectors: Vectors, step: Callable[[bytes, Any], int]) -> _Clock:
    if hasattr(harness, "host_served"):
        return _InVerilator(harness)
    return _InPython(harness, vectors, step)
