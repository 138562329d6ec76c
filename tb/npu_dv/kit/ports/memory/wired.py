"""What the kinds of memory port share: finding their pins, and making channels of those."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.design import listed as listed
from npu_dv.kit.ports.memory_port import READ, WRITE
from npu_dv.kit.ports.rtl_types import RtlType, WiringError
from npu_dv.kit.ports.stream import Stream
from npu_dv.kit.ports.verilog import joined, part_of, sized
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.layout import Field, Layout

HANDSHAKE_RULES = ("valid dropped", "payload changed", "unknown payload", "valid in reset")
MOST_AHEAD = 1 << 20
_ONE_WAY = {"interleaved": READ, "data_first": WRITE, "partial_strobes": WRITE}


@dataclass(frozen=True)
class Value:
    """Some HDL, and its width."""

    text: str
    bits: int


def whole_number(name: str, value: Any, lowest: int, highest: int) -> int:
    if not (isinstance(value, int | np.integer) and lowest <= value <= highest):
        raise UsageError(f"{name} is {value!r}; give a whole number from {lowest} to {highest:,}")
    return int(value)


def among(what: str, given: Any, known: Collection[str]) -> tuple[str, ...]:
    for each in listed(given):
        if each not in known:
            raise UsageError(f"{what} has {each!r}; use any of {', '.join(map(repr, known))}")
    return listed(given)


def bins_of(directions: Sequence[str], traits: Sequence[str]) -> tuple[tuple[str, str], ...]:
    return tuple((n, each) for n in directions for each in traits if _ONE_WAY.get(each, n) == n)


def window_of(base: int, size: int) -> range:
    return range(base, min(base + size, 1 << 64))


class Finder:
    """Finds signals by a prefix: as ports, as an interface's signals, or as members of structs."""

    def __init__(self, wiring: Wiring, prefixes: Any, pins: Mapping[str, str]) -> None:
        self._pins, self._prefixes = pins, [str(each) for each in listed(prefixes)]
        self._names = [
            each for name, pin in wiring.module.pins.items() for each in _members(name, pin.type)
        ]

    def optional(self, signal: str, spelling: str = "") -> str | None:
        """`spelling` is a pattern for what follows the prefix."""
        if signal in self._pins:
            return self._pins[signal]
        prefix = "|".join(map(re.escape, self._prefixes))
        pattern = re.compile(rf"(?i)([io]_)?({prefix})[_.]?({spelling or signal})(_[io])?")
        return next(filter(pattern.fullmatch, self._names), None)

    def required(self, signal: str, spelling: str = "") -> str:
        if pin := self.optional(signal, spelling):
            return pin
        raise WiringError(
            f'{self._prefixes[0]}_{signal} is missing; name it with pins={{"{signal}": ...}}'
        )


def _members(path: str, kind: RtlType) -> Iterator[str]:
    yield path
    for name, (_, member) in kind.members.items():
        yield from _members(f"{path}.{name}", member)


def width_of(wiring: Wiring, pin: str) -> int:
    bits = wiring.module.select(pin.removeprefix("!"))
    if bits.offsets.size != 1:
        raise WiringError(f"{pin} is several signals; name one element")
    return bits.type.bits


def value_of(wiring: Wiring, pin: str) -> Value:
    """A name that starts with ! is active low."""
    count, bits = width_of(wiring, pin), wiring.module.select(pin.removeprefix("!"))
    text = wiring.read(bits.pin, int(bits.offsets.item()), count)
    return Value(f"(~{text})" if pin.startswith("!") else text, count)


def drive(wiring: Wiring, pin: str, text: str) -> None:
    count, bits = width_of(wiring, pin), wiring.module.select(pin.removeprefix("!"))
    wiring.drive(
        bits.pin, int(bits.offsets.item()), count, f"(~{text})" if pin.startswith("!") else text
    )


def tie_low(wiring: Wiring, *pins: str | None) -> None:
    for pin in (each for each in pins if each and each not in wiring.design.tied):
        drive(wiring, pin, sized(0, width_of(wiring, pin)))


def enabled(wiring: Wiring, name: str, data: Value, flags: Value) -> Value:
    """The data with zero where its flag is low, as it means nothing there and may be X."""
    whole, each = wiring.declare(f"{name}_whole", data.bits), data.bits // flags.bits
    on = wiring.declare(f"{name}_on", flags.bits)
    wiring.logic += [f"assign {whole} = {data.text};", f"assign {on} = {flags.text};"]
    mask = joined([f"{{{each}{{{part_of(on, flags.bits, n, 1)}}}}}" for n in range(flags.bits)])
    return Value(f"({whole} & {mask})", data.bits)


def _channel(port: str, role: str, widths: Mapping[str, int], is_source: bool) -> Channel:
    layout = Layout(*(Field(name, bits) for name, bits in (widths or {"beat": 1}).items()))
    stream = Stream(name := f"{port}_{role}", layout, last=False)
    return Channel(name, stream, is_source, configures=True, memory=port, scored=False)


def add_request(
    wiring: Wiring,
    port: str,
    role: str,
    valid: str,
    fields: Mapping[str, Value],
    **options: Any,
) -> Channel:
    """From the design. Its data, if it has any, comes first."""
    channel = _channel(port, role, {name: each.bits for name, each in fields.items()}, False)
    wiring.logic += [
        f"assign {channel.signal('tvalid')} = {valid};",
        f"assign {channel.signal('tdata')} = {joined([n.text for n in fields.values()])};",
    ]
    usual: dict[str, Any] = {"states": ("moving", "held"), "quiet_in_reset": True}
    wiring.add(channel := replace(channel, **usual | options))
    return channel


def add_response(
    wiring: Wiring,
    port: str,
    role: str,
    ready: str | None,
    pins: Mapping[str, str],
    **options: Any,
) -> Channel:
    """To the design. Its data, if it has any, comes first."""
    channel = _channel(port, role, {n: width_of(wiring, pin) for n, pin in pins.items()}, True)
    layout, valid = channel.stream.data, channel.signal("tvalid")
    for name, pin in pins.items():
        slot = layout.slots[name]
        drive(wiring, pin, part_of(channel.signal("tdata"), layout.bits, slot.offset, slot.stride))
    theirs = wiring.read_bit(ready) if ready else "1'b1"
    # An idle payload is X, and a ready that depends on it says nothing then.
    wiring.logic.append(
        f"assign {channel.signal('tready')} = {valid} ? {theirs} : ({theirs}) === 1'b1;"
    )
    wiring.add(channel := replace(channel, pins=pins, **{"states": ("moving",), **options}))
    return channel
