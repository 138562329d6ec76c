"""Python's half of cpp/host.cpp: it sets the host up, and runs the clock until the host stops."""

import ctypes
import json
import os
from collections.abc import Mapping, Sequence
from ctypes import c_char_p, c_uint64, c_void_p
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from npu_dv.kit.core.room import watch_room
from npu_dv.kit.ports.host.harness import Place, Vectors
from npu_dv.kit.ports.memory.axi4 import ORDER_RULE
from npu_dv.kit.ports.memory_port import READ, TRAITS, WRITE, MemoryPort
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.traffic import ANY_ORDER, DATA_FIRST, ORDERS, Stalls, Traffic
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.arrays import Array

LIBRARY_VARIABLE = "NPU_DV_HOST"
SOURCES = Path(__file__).resolve().with_name("cpp")
NEVER, LOGGED_ACCESSES = 2**64 - 1, 1 << 13
ACCESS = np.dtype(
    [
        (name, np.uint64)
        for name in (
            *("address", "id", "first_cycle", "last_cycle", "port", "is_write"),
            *("beats", "bytes", "kind", "response"),
        )
    ]
)
Until = IntEnum("Until", "CYCLES SENT BEATS PACKETS POLLED QUIET TRANSFERS", start=0)
Stop = IntEnum("Stop", "RUNNING DONE BROKEN HUNG RUNAWAY DEADLINE SLOW", start=0)
_N, _P, _S = c_uint64, c_void_p, c_char_p
# Each function's result, and then its arguments
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "open": (_P, _N, _N),
    "add_channel": (None, _S),
    "add_port": (None, _S, _S),
    "waive": (None, _N, _S),
    "stalls": (None, *[_N] * 8),
    "traffic": (None, _N, _S),
    "region": (None, _N, _N, _P, _P, _N, _N, _N),
    "release": (None, _N),
    "fault": (None, _N, _N, _N),
    "queue": (None, _N, _S, _N),
    "poll": (None, _N, _N, _S),
    "await": (None, _N, _N, _N),
    "resume": (None,),
    "step_four_states": (_N, _S, _P),
    "logged": (_N, _N),
    "take": (None, _N, _P),
    "look": (None, _N, _P, _N),
    "take_hits": (None, _N, _P),
    "take_accesses": (_N, _P),
    "verdict": (_S,),
    "blame": (None,),
}


class Gauges(ctypes.Structure):
    _fields_ = tuple(
        (name, c_uint64)
        for name in (
            *("cycle", "stop", "transfers", "patience", "most_transfers", "deadline", "blocked"),
            *("reset_left", "stream_beats", "still"),
        )
    )


class Look(NamedTuple):
    first_word: int
    queued: int
    states: int  # bit {valid, ready} for each that has occurred
    valid: int
    ready: int
    waiting_since: int


@cache
def _functions() -> dict[str, Any]:
    """Loaded globally, as Verilator's DPI finds the step by its name."""
    library = ctypes.CDLL(os.environ[LIBRARY_VARIABLE], os.RTLD_GLOBAL)
    functions = {name: getattr(library, f"npu_dv_host_{name}") for name in _SIGNATURES}
    for name, (result, *arguments) in _SIGNATURES.items():
        functions[name].restype, functions[name].argtypes = result, arguments
    return functions


def _worded(settings: Mapping[str, int]) -> bytes:
    return " ".join(f"{name}={value:d}" for name, value in settings.items()).encode()


class Core:
    """Channels go by their names here, and by their numbers in the library."""

    def __init__(self, harness: Any, wiring: Wiring) -> None:
        # Here, as it loads cocotb, which would slow every command
        from npu_dv.kit.ports.host.clocks import clock_for

        vectors, self.wiring, self.call = Vectors(wiring), wiring, _functions()
        self.places = vectors.places
        self._numbers = {name: number for number, name in enumerate(self.places)}
        self._words = {name: each.words for name, each in self.places.items()}
        self.gauges = Gauges.from_address(
            self.call["open"](vectors.seen_words, vectors.driven_words)
        )
        self.gauges.deadline = self.gauges.most_transfers = NEVER
        for place in self.places.values():
            self.call["add_channel"](_worded(self._channel_settings(place)))
        for port in wiring.memories.values():
            self.call["add_port"](port.kind.encode(), _worded(self._port_settings(port)))
            for rule in port.waived:
                for name in port.channels.values():
                    self.call["waive"](self._numbers[name], rule.encode())
        self._clock = clock_for(harness, vectors, self.call["step_four_states"])
        self.set_traffic(Traffic())

    def _channel_settings(self, place: Place) -> dict[str, int]:
        channel, parts = place.channel, place.parts
        settings = {
            "seen_at": place.seen_at,
            "driven_at": place.driven_at,
            "words": place.words,
            "source": channel.is_source,
            "inner": place.is_inner,
            "memory": bool(channel.memory),
            "register": channel.configures and not channel.memory,
            "pauses": channel.stalls and not place.is_inner,
            "stable": channel.stable,
            "quiet": channel.quiet_in_reset,
            "poison": channel.poison,
            # Inside a design, a stream without tkeep may carry X in lanes that nothing reads.
            "known": not place.is_inner or channel.stream.keep,
        }
        for name in ("last", "keep"):
            settings[f"{name}.at"], settings[f"{name}.bits"] = parts.get(f"t{name}", (0, 0))
        return settings | {f"answers{n}": self._numbers[x] for n, x in enumerate(channel.answers)}

    def _port_settings(self, port: MemoryPort) -> dict[str, int]:
        settings = {"bytes": port.bytes, "base": port.window.start, "reads_ahead": port.reads_ahead}
        for role, name in port.channels.items():
            settings[role] = self._numbers[name]
            for field, slot in self.wiring.channels[name].stream.data.slots.items():
                settings |= {f"{role}.{field}.at": slot.offset, f"{role}.{field}.bits": slot.stride}
        return settings | dict(port.settings)

    def set_traffic(self, traffic: Traffic) -> None:
        wiring, memory = self.wiring, traffic.memory
        for side in (wiring.sources, wiring.sinks):
            for position, channel in enumerate(side):
                n = channel.pauses(traffic, position)
                self.call["stalls"](
                    self._numbers[channel.name],
                    *(n.first_state, n.threshold, n.longest, n.holds, n.hold, n.gap),
                    traffic.ready_after_valid and channel.waits_for_valid,
                )
        for number, port in enumerate(wiring.memories.values()):
            spared = memory.order == DATA_FIRST and ORDER_RULE in port.waived
            settings = vars(memory) | {
                "order": ORDERS.index(ANY_ORDER if spared else memory.order),
                "seed": Stalls(seed=memory.seed + 7919 * number).first_state,
            }
            self.call["traffic"](number, _worded(settings))

    async def run(self, until: Until, channel: str = "", count: int = 0) -> Stop:
        self.call["await"](until, self._numbers.get(channel, 0), count)
        while True:
            self.call["resume"]()
            await self._clock.run()
            if self.gauges.stop != Stop.SLOW:
                return Stop(self.gauges.stop)
            watch_room(Path())

    async def pass_cycles(self, cycles: int) -> Stop:
        return await self.run(Until.CYCLES, count=self.gauges.cycle + cycles)

    async def reset(self) -> Stop:
        """Returns in its last cycle, so that a beat may be offered in the next but one."""
        self.gauges.reset_left = cycles = self.wiring.design.reset_cycles
        stop = await self.pass_cycles(cycles + 1)
        self.gauges.blocked = 0
        return stop

    def queue(self, name: str, beats: Beats) -> None:
        records = np.zeros((len(beats), 4 * self._words[name]), np.uint8)
        columns = {"tdata": beats.data, "tuser": beats.user, "tlast": beats.last[:, None]}
        columns["tkeep"] = np.packbits(beats.keep, axis=1, bitorder="little")
        for signal, (at, _) in self.places[name].parts.items():
            records[:, at // 8 :][:, : columns[signal].shape[1]] = columns[signal]
        self.call["queue"](self._numbers[name], records.tobytes(), len(beats))

    def queue_numbers(self, name: str, payloads: Sequence[int]) -> None:
        self.call["queue"](self._numbers[name], self._bytes(name, payloads), len(payloads))

    def start_poll(
        self, name: str, payload: int, reply: str, mask_value_error: Sequence[int]
    ) -> None:
        words = self._bytes(name, [payload]) + self._bytes(reply, mask_value_error)
        self.call["poll"](self._numbers[name], self._numbers[reply], words)

    def _bytes(self, name: str, payloads: Sequence[int]) -> bytes:
        return b"".join(each.to_bytes(4 * self._words[name], "little") for each in payloads)

    def take(self, name: str) -> Array:
        """[beat, word] of those that have crossed: the cycle, {held, last} and a sink's payload."""
        place, number = self.places[name], self._numbers[name]
        words = self._words[name] * (not place.channel.is_source and not place.is_inner)
        records = np.empty((self.call["logged"](number), 2 + words), np.uint32)
        self.call["take"](number, records.ctypes.data)
        return records

    def beats_of(self, name: str, records: Array) -> Beats:
        """A sink's."""
        place, payload = self.places[name], np.ascontiguousarray(records[:, 2:]).view(np.uint8)
        parts = {
            n: payload[:, at // 8 : -(-(at + bits) // 8)] for n, (at, bits) in place.parts.items()
        }
        data, stream = parts["tdata"], place.channel.stream
        keep = np.ones(data.shape, bool)
        if stream.keep:
            keep = (
                np.unpackbits(parts["tkeep"], axis=1, count=data.shape[1], bitorder="little") != 0
            )
        return Beats(
            data,
            parts.get("tuser", data[:, :0]),
            keep,
            (records[:, 1] & 1 != 0) & stream.last,
            records[:, 0].astype(np.int64),
            records[:, 1] & 2 != 0,
        )

    def look(self, name: str, *, forget: bool = False) -> Look:
        found = (c_uint64 * len(Look._fields))()
        self.call["look"](self._numbers[name], found, forget)
        return Look(*found)

    def take_hits(self) -> dict[str, int]:
        hits, counts = {}, np.zeros((2, len(TRAITS)), np.uint64)
        for number, port in enumerate(self.wiring.memories.values()):
            self.call["take_hits"](number, counts.ctypes.data)
            for direction, trait in port.bins:
                count = counts[(READ, WRITE).index(direction), TRAITS.index(trait)]
                hits[f"{port.name}.{direction}.{trait}"] = int(count)
        return hits

    def take_accesses(self) -> Array:
        """The latest, in the order in which their addresses were taken."""
        accesses = np.empty(LOGGED_ACCESSES, ACCESS)
        return accesses[: self.call["take_accesses"](accesses.ctypes.data)].copy()

    def verdict(self) -> dict[str, Any] | None:
        """The first rule that was broken."""
        text = self.call["verdict"]()
        return json.loads(text) if text else None
