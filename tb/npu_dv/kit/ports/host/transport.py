"""The transport of a bench with no driver, whose design keeps its own data in outside memory."""

from typing import Any

import numpy as np

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.host import failures
from npu_dv.kit.ports.host.address_space import LARGEST_REGION, AddressSpace
from npu_dv.kit.ports.host.core import Core, Stop, Until
from npu_dv.kit.ports.host.history import History
from npu_dv.kit.ports.traffic import Traffic
from npu_dv.kit.ports.transport import SETTLE_CYCLES, Exchange, Request
from npu_dv.kit.ports.wiring import Wiring

TRANSFERS, TRANSFERS_PER_BEAT = 1 << 20, 1 << 14


class HostTransport:
    """All that the ports reach is scratch: it may be written, and then read, until a reset."""

    def __init__(self, harness: Any, wiring: Wiring) -> None:
        self._core = Core(harness, wiring)
        self._space, self._history = AddressSpace(self._core), History(self._core)

    @property
    def cycle(self) -> int:
        return self._core.gauges.cycle

    async def exchange(self, request: Request) -> Exchange:
        core, gauges = self._core, self._core.gauges
        failure = await self._reset() if request.reset_first else None
        core.set_traffic(request.traffic)
        beats = sum(map(len, request.beats.values())) + sum(request.replies.values())
        gauges.patience, gauges.most_transfers = (
            request.patience,
            TRANSFERS + TRANSFERS_PER_BEAT * beats,
        )
        gauges.transfers = gauges.stream_beats = 0
        for name, each in request.beats.items():
            core.queue(name, each)
        began, reset_cycle = self.cycle + 1, None
        failure = failure or await self._cross(request)
        if (interruption := request.interruption) and not failure:
            gauges.blocked = interruption.blocked
            failure = self._told(await core.pass_cycles(interruption.delay + 1))
            reset_cycle = self.cycle + 1
            failure = failure or await self._reset()
        core.set_traffic(Traffic())
        if not failure:
            stop = await core.run(Until.QUIET, count=request.settle_cycles)
            failure = self._told(stop, "memory", "the memory to fall quiet")
        if failure:
            await core.pass_cycles(SETTLE_CYCLES)  # for the waves
        extents = self._space.all_extents
        return self._history.close(extents, failure, began=began, reset_cycle=reset_cycle)

    async def _cross(self, request: Request) -> Failure | None:
        core, channels = self._core, self._core.wiring.channels
        if request.interruption:
            stop = await core.run(Until.TRANSFERS, count=request.beats_before_reset)
            return self._told(stop, "stream", "a beat on any stream")
        waits = [(Until.SENT, name, 0, "take") for name in request.beats]
        waits += [(Until.BEATS, name, n, "give") for name, n in request.replies.items() if n]
        for until, name, count, verb in waits:
            port, stop = channels[name].stream.prefix, await core.run(until, name, count)
            if failure := self._told(stop, port, f"{port} to {verb} its beats"):
                return failure
        return None

    def _told(self, stop: Stop, subject: str = "", awaited: str = "") -> Failure | None:
        return failures.of_stop(self._core, self._space, stop, subject, awaited)

    async def _reset(self) -> Failure | None:
        failure, space = self._told(await self._core.reset()), self._space
        space.clear()
        space.renew_scratch()
        reached, ports = 0, (n for n in self._core.wiring.memories.values() if not n.is_scratch)
        for port in sorted(ports, key=lambda n: n.window.start):
            window = space.window([port])
            start = max(window.start, reached)
            if window.stop - start > LARGEST_REGION:
                raise UsageError(
                    f"{port.name} reaches over {LARGEST_REGION >> 30} GiB; give the design an "
                    "address_space, or write a driver that reserves regions"
                )
            if window.stop > start:
                shape, byte = (window.stop - start,), np.dtype(np.uint8)
                space.add(
                    port.name,
                    shape,
                    byte,
                    readable=True,
                    writable=True,
                    address=start,
                    port=port.name,
                )
                reached = window.stop
        return failure
