"""A driver's streams and static settings."""

from collections.abc import Awaitable, Callable, Generator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from npu_dv.kit.bench.host_waits import Waits
from npu_dv.kit.bench.transaction import checked
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.host.core import Until
from npu_dv.kit.ports.operand import Operand
from npu_dv.kit.ports.stream import Beats
from npu_models.numerics.arrays import Array


class Sending:
    """Await it to wait until the design has taken all that is queued on the port."""

    def __init__(self, wait: Callable[[], Awaitable[None]]) -> None:
        self._wait = wait

    def __await__(self) -> Generator[Any, None, None]:
        return self._wait().__await__()


class Streams(Waits):
    _sent: dict[str, list[Beats]]
    _unread: dict[str, Array]  # records that the core has handed over, and the driver not received
    _settings: dict[str, Array]

    def send(self, port: str, /, last: ArrayLike | None = None, **fields: ArrayLike) -> Sending:
        """Queues beats, which are one packet unless `last` says otherwise."""
        channel = self._channel(port, self._wiring.inputs, "input")
        own = {each.name: each for each in channel.operands if not each.implied}
        if wrong := fields.keys() ^ own.keys():
            raise UsageError(f"{port} takes {', '.join(own)}; correct or add {min(wrong)}")
        arrays = {name: np.asarray(fields[name]) for name in own}
        counts = [len(x) for name, x in arrays.items() if x.ndim > len(own[name].lanes)]
        count = np.size(last) if np.ndim(last) else max(counts, default=1)  # type: ignore[arg-type]
        values = {name: _fitted(own[name], x, count) for name, x in arrays.items()}
        for each in (n for n in channel.operands if n.implied):
            values[each.name] = values.get(each.same_as, np.full((1, each.count), each.plainest))
        wire = {n.name: n.on_wire(values[n.name]).reshape(-1, n.count) for n in channel.operands}
        if count:
            ends = np.arange(count) == count - 1 if last is None else np.broadcast_to(last, count)
            self._queue(channel.name, channel.stream.pack(wire, ends))
        return Sending(lambda: self._wait(Until.SENT, channel.name, 0, f"{port} to take its beats"))

    async def receive(self, port: str, beats: int | None = None) -> dict[str, Array]:
        """So many beats, or else one packet. Without a last, each beat is one."""
        channel = self._channel(port, self._wiring.outputs, "output")
        if not (beats is None or (isinstance(beats, int | np.integer) and beats >= 0)):
            raise UsageError(f"beats is {beats!r}; give a whole number, or leave it out")
        name, held = channel.name, self._collect(channel.name)
        if beats is None and not (held[:, 1] & 1).any():
            await self._wait(
                Until.PACKETS, name, 1, lambda: f"a packet on {port}, {self._so_far(name)}"
            )
        elif beats is not None and len(held) < beats:
            await self._wait(
                Until.BEATS,
                name,
                int(beats) - len(held),
                lambda: f"{beats:,} beats on {port}, {self._so_far(name)}",
            )
        held = self._collect(name)
        count = int(np.argmax(held[:, 1] & 1)) + 1 if beats is None else int(beats)
        got, self._unread[name] = self._core.beats_of(name, held[:count]), held[count:]
        self.signalled = max([self.signalled, *got.cycle[-1:].tolist()])
        self._has_waited = True
        fields = {
            each.name: _typed(each, channel.stream.unpack(got, each.name))
            for each in channel.operands
            if not each.implied
        }
        return {"last": got.last} | fields

    async def set(self, **fields: ArrayLike) -> None:
        """Static settings. Those left out stay as they were."""
        operands = self._wiring.settings
        if unknown := fields.keys() - operands.keys():
            known = ", ".join(operands) or "settings=Static(...) in the design"
            raise UsageError(f"{min(unknown)} is no setting; use {known}")
        self._settings |= {n: _fitted(operands[n], np.asarray(x), 1)[0] for n, x in fields.items()}
        values = {n: np.full(each.lanes, each.plainest, each.dtype) for n, each in operands.items()}
        for configurator in self._wiring.configurators:
            for transfer in configurator.transfers(values | self._settings, False):
                if transfer.replies:
                    raise UsageError(
                        "a driver's register bus belongs in `registers`; move it there"
                    )
                for name, beats in transfer.beats.items():
                    self._queue(name, beats)
                    await self._wait(Until.SENT, name, 0, "the settings to be taken")

    def packet_starts(self, name: str) -> Array:
        """The cycles since the last `finish`, on a port or an inner stream."""
        return self._packet_cycles(name)[0]

    def packet_ends(self, name: str) -> Array:
        return self._packet_cycles(name)[1]

    def _packet_cycles(self, name: str) -> tuple[Array, Array]:
        inner = [each.channel for each in self._core.places.values() if each.is_inner]
        # Among the mutants the design is a netlist, in which a path is one name.
        flat = name.replace(".", "_", name.count(".") - 1)
        name = flat if any(each.stream.prefix == flat for each in inner) else name
        channel = self._channel(
            name, [*self._wiring.inputs, *self._wiring.outputs, *inner], "stream"
        )
        if channel in self._wiring.outputs:
            self._collect(channel.name)
        return self._history.packet_cycles(channel.name)

    def _channel(self, port: str, channels: list[Channel], side: str) -> Channel:
        known = {each.stream.prefix: each for each in channels}
        if port not in known:
            raise UsageError(f"{port!r} is no {side}; the design has {', '.join(known) or 'none'}")
        return known[port]

    def _queue(self, name: str, beats: Beats) -> None:
        self._sent.setdefault(name, []).append(beats)
        self._core.queue(name, beats)

    def _collect(self, name: str) -> Array:
        latest = self._core.take(name)
        if len(latest) or name not in self._unread:
            self._history.add(name, latest)
            self._unread[name] = np.concatenate([self._unread.get(name, latest[:0]), latest])
        return self._unread[name]

    def _so_far(self, name: str) -> str:
        return f"of which {len(self._collect(name)):,} beats have come"


def _fitted(operand: Operand, given: Array, count: int) -> Array:
    try:
        return checked(operand, given, (count, *operand.lanes))
    except ValueError as error:
        raise UsageError(str(error)) from None


def _typed(operand: Operand, lanes: Array) -> Array:
    values = lanes.reshape(len(lanes), *operand.lanes)
    if operand.float_type:
        return values.astype(f"u{operand.field.bits // 8}").view(operand.float_type)
    return values != 0 if operand.kind == "mask" else values
