"""A driver's register bus, as raw words, and its interrupts."""

from collections.abc import Mapping, Sequence
from typing import Any

from npu_dv.kit.bench.host_waits import Waits
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.channel import BusRoute
from npu_dv.kit.ports.host.core import Until
from npu_dv.kit.ports.host.failures import RESPONSES
from npu_models.numerics.layout import Slot


class Bus(Waits):
    _interrupts: dict[str, int]  # the edges taken

    async def bus_write(self, writes: Sequence[tuple[int, int, int]]) -> list[int]:
        """Each is an address, data and strobes. Returns the responses, which it does not judge."""
        accesses = [dict(zip(("address", "data", "strobes"), n, strict=True)) for n in writes]
        for each in accesses:
            self._history.note(f"write {each['data']:#x} to {each['address']:#x}")
        self._asked.clear()
        replies = await self._accessed(self._route("write"), accesses, "write to")
        return [response for _, response in replies]

    async def bus_read(self, addresses: Sequence[int]) -> list[tuple[int, int]]:
        """The data and the response of each."""
        accesses = [{"address": each} for each in addresses]
        replies = await self._accessed(self._route("read"), accesses, "read of")
        for address, (data, _) in zip(addresses, replies, strict=True):
            self._history.note(f"read {data:#x} from {address:#x}")
        # Once a driver has waited, a look at the status must not give a late write its time.
        question = f"reading {', '.join(map(hex, addresses[:8]))}"
        if not self._has_waited or question in self._asked:
            self.signalled = self.cycle - 1
        self._watch_loop(question, replies)
        return replies

    async def bus_poll(self, address: int, mask: int, value: int, label: str = "") -> None:
        """Reads until the bits of `mask` are as in `value`. Its own reads are no progress."""
        route, label = self._route("read"), label or f"{address:#x} to read {value:#x}"
        (name,), slots = route.requests, self._slots(route.reply)
        data, response = slots[route.data], slots.get(route.response)
        errors = response.field.highest << response.offset if response else 0
        wanted = [(each & data.field.highest) << data.offset for each in (int(mask), int(value))]
        request = self._payload(route, name, {"address": address})
        self._core.start_poll(name, request, route.reply, [*wanted, errors])

        def awaited() -> str:
            read = self._replies(route)
            return label + (f", and its word reads {read[-1][0]:#x}" if read else "")

        await self._wait(Until.POLLED, route.reply, 0, awaited)
        self.signalled, self._has_waited = self.cycle - 1, True
        self._history.note(f"polled for {label}")
        if erred := self._replies(route)[-1][1]:
            self.fail("register response", f"the poll for {label} got {RESPONSES[erred]}")

    async def wait_for_interrupt(self, pin: str | None = None) -> None:
        """Until a rising edge that no wait has taken, since the operation began."""
        name = self._interrupt(pin)
        told = f"the interrupt {self._wiring.channels[name].words['tvalid']}"

        def awaited() -> str:
            return told + ", which is still high from before; clear it" * self.interrupted(pin)

        if len(self._history.packet_cycles(name)[0]) <= self._interrupts[name]:
            await self._wait(Until.BEATS, name, 1, awaited)
        edge = int(self._history.packet_cycles(name)[0][self._interrupts[name]])
        self._interrupts[name] += 1
        self.signalled, self._has_waited = max(self.signalled, edge), True
        self._history.note(f"took {told}")

    def interrupted(self, pin: str | None = None) -> bool:
        """Whether the interrupt is asserted now."""
        return bool(self._core.look(self._interrupt(pin)).first_word & 1)

    def _interrupt(self, pin: str | None) -> str:
        known = self._wiring.interrupts
        if not known:
            raise UsageError('the design has no interrupt; add interrupt="pin", or poll')
        if pin is None and len(known) == 1:
            return next(iter(known.values()))
        if str(pin).removeprefix("!") not in known:
            raise UsageError(f"name the interrupt: one of {', '.join(known)}")
        return known[str(pin).removeprefix("!")]

    def _route(self, kind: str) -> BusRoute:
        route = self._wiring.bus_write if kind == "write" else self._wiring.bus_read
        if route is None:
            raise UsageError(f"the design has no register bus that can {kind}; add `registers`")
        return route

    def _slots(self, channel: str) -> Mapping[str, Slot]:
        return self._wiring.channels[channel].stream.data.slots

    def _payload(self, route: BusRoute, channel: str, access: Mapping[str, Any]) -> int:
        payload = 0
        for name, slot in self._slots(channel).items():
            part = route.requests[channel][name]
            value = int(access[part]) if isinstance(part, str) else part
            if not 0 <= value <= slot.field.highest:
                raise UsageError(f"{name} has {slot.field.bits} bits, too few for {value:#x}")
            payload |= value << slot.offset
        return payload | 1 << self._core.places[channel].parts["tlast"][0]

    async def _accessed(
        self, route: BusRoute, accesses: Sequence[Mapping[str, Any]], what: str
    ) -> list[tuple[int, int]]:
        if not accesses:
            return []
        payloads = {n: [self._payload(route, n, each) for each in accesses] for n in route.requests}
        for name, each in payloads.items():
            self._core.queue_numbers(name, each)

        def awaited() -> str:
            # The wait may be stopped in the very cycle of the last response.
            address = accesses[min(len(self._replies(route)), len(accesses) - 1)]["address"]
            return f"the response to the {what} {address:#x}"

        await self._wait(Until.BEATS, route.reply, len(accesses), awaited)
        return self._replies(route)

    def _replies(self, route: BusRoute) -> list[tuple[int, int]]:
        """APB's one bit of error counts as SLVERR."""
        slots = self._slots(route.reply)
        for name in route.requests:
            self._core.take(name)

        def field(payload: int, name: str) -> int:
            return payload >> slots[name].offset & slots[name].field.highest if name in slots else 0

        scale = 2 if route.response in slots and slots[route.response].field.bits == 1 else 1
        rows = self._core.take(route.reply)[:, 2:]
        payloads = (int.from_bytes(row.tobytes(), "little") for row in rows)
        return [(field(n, route.data), scale * field(n, route.response)) for n in payloads]
