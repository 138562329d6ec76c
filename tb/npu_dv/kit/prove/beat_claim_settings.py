"""The beats that put symbolic settings into a design, on pins or across a register bus."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from npu_dv.kit.logic.terms import FALSE, Term, constant, field, join
from npu_dv.kit.ports.channel import Configurator, Transfer
from npu_dv.kit.ports.wiring import Wiring
from npu_dv.kit.prove.machine import Beat

# What is sent on each channel, and how many beats come back
Step: TypeAlias = tuple[Mapping[str, list[Beat]], Mapping[str, int]]
_ADDRESS, _DATA, _STROBES = ("awaddr", "paddr"), ("wdata", "pwdata"), ("wstrb", "pstrb")


def configuring(wiring: Wiring, settings: Mapping[str, Any]) -> Iterator[Step]:
    for port in (each for each in wiring.configurators if each.operands):
        write = _write(port, 0)
        if not write.replies:
            (channel,) = write.beats
            yield {channel: [{n.name: n.on_wire(settings[n.name]) for n in port.operands}]}, {}
            continue
        sends, words = _fields(write, wiring), _words(port, wiring, settings)
        for access in zip(*sends.values(), strict=True):
            carrier = next(beat for beat in access if beat.keys() & _DATA)
            (name,) = carrier.keys() & _DATA
            carrier[name] = _with_bits(carrier[name], words[_part(access, _ADDRESS)])
        yield (
            {name: [*beats] for name, beats in sends.items()},
            dict.fromkeys(write.replies, len(write.labels)),
        )


def _write(port: Configurator, pattern: Any) -> Transfer:
    """Of settings whose bits, all in a row, are those of the pattern."""
    values, total = {}, sum(each.count * each.field.bits for each in port.operands)
    bits = iter(np.broadcast_to(pattern, total).tolist())
    for each in port.operands:
        numbers = [sum(next(bits) << n for n in range(each.field.bits)) for _ in range(each.count)]
        values[each.name] = np.array(numbers, each.dtype if not any(numbers) else object).reshape(
            each.lanes
        )
    return port.transfers(values, False)[0]


def _fields(write: Transfer, wiring: Wiring) -> dict[str, list[dict[str, Any]]]:
    found = {}
    for name, beats in write.beats.items():
        stream = wiring.channels[name].stream
        columns = {slot: stream.unpack(beats, slot)[:, 0].tolist() for slot in stream.slots}
        found[name] = [{n: x[at] for n, x in columns.items()} for at in range(len(beats))]
    return found


def _part(access: tuple[Beat, ...], names: tuple[str, ...]) -> int:
    """Without strobes, each byte is written."""
    return next((beat[name] for beat in access for name in names if name in beat), -1)


def _stored(write: Transfer, wiring: Wiring) -> dict[int, int]:
    """By address, whatever the order of the accesses and however they split a word."""
    words: dict[int, int] = defaultdict(int)
    for access in zip(*_fields(write, wiring).values(), strict=True):
        data, strobes = _part(access, _DATA), _part(access, _STROBES)
        lanes = (0xFF << 8 * n for n in range(data.bit_length() // 8 + 1) if strobes >> n & 1)
        words[_part(access, _ADDRESS)] |= data & sum(lanes)
    return words


def _words(
    port: Configurator, wiring: Wiring, settings: Mapping[str, Any]
) -> dict[int, dict[int, Term]]:
    """The bit of a setting at each place. Each probe shows one binary digit of its number."""
    bits = [
        field(term, n, 1)
        for each in port.operands
        for term in settings[each.name].terms.flat
        for n in range(each.field.bits)
    ]
    idle, numbers = _stored(_write(port, 0), wiring), defaultdict[tuple[int, int], int](int)
    for digit in range(len(bits).bit_length()):
        probe = _write(port, np.arange(1, len(bits) + 1) >> digit & 1)
        for address, word in _stored(probe, wiring).items():
            changed = word ^ idle[address]
            for place in (n for n in range(changed.bit_length()) if changed >> n & 1):
                numbers[address, place] |= 1 << digit
    words: dict[int, dict[int, Term]] = defaultdict(dict)
    for (address, place), number in numbers.items():
        words[address][place] = bits[number - 1]
    return words


def _with_bits(data: int, bits: Mapping[int, Term]) -> Term:
    """Where a byte is not strobed, `data` has ones, and so the byte is wrong, as in simulation."""
    width = max(bits, default=-1) + 1
    word = constant(data >> width)
    for place in reversed(range(width)):
        word = join(word, bits.get(place, FALSE) ^ (data >> place & 1), 1)
    return word
