"""Lays a port's fields out in its channel's data, and joins each lane to its pin."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.design import listed
from npu_dv.kit.ports.fields import Mask, PinField
from npu_dv.kit.ports.operand import Framing, Operand
from npu_dv.kit.ports.rtl_types import Module, Pin
from npu_dv.kit.ports.verilog import joined, part_of
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.layout import Field

Places: TypeAlias = dict[str, list[tuple[Pin, int]]]
WIDEST_BEAT = 1 << 18


def placed_fields(
    declared: Mapping[str, PinField],
    wiring: Wiring,
    framing: Framing,
    is_input: bool,
    implied: Mapping[str, str],
) -> tuple[tuple[Operand, ...], Places]:
    operands: dict[str, Operand] = {}
    places: Places = {}
    for name, each in sorted(declared.items(), key=lambda item: isinstance(item[1], Mask)):
        if isinstance(each, Mask) and each.lanes is None:
            each = replace(each, lanes=_mask_lanes(each, operands.values(), wiring.module))
        operand, places[name] = each.placed(name, wiring.module)
        per_packet = (operand.per_packet or operand.kind == "id") and framing.in_packets
        operand = replace(operand, framing=framing, per_packet=per_packet)
        if name in implied:
            operand = replace(operand, implied=True, same_as=implied[name])
        if not is_input and (each.delay or each.range or len(each.values)):
            raise UsageError(
                f"{name} is a result, so it takes no range, values or delay; remove them"
            )
        if is_input and each.rule:
            raise UsageError(f"{name} is no result, so it takes no rule; remove it")
        if not is_input and operand.kind != "mask":  # the reference alone says what is right
            operand = replace(operand, choices=(), limits=None)
        operands[name] = wiring.within_ranges(operand) if is_input else operand
    masks = [each for each in operands.values() if each.kind == "mask" and not each.implied]
    for mask, lanes in itertools.product(masks[::-1], list(operands.values())):
        if (
            lanes.kind in ("integer", "float")
            and lanes.count % mask.count == 0
            and not lanes.per_packet
        ):
            operands[lanes.name] = replace(lanes, mask=mask.name)
    if not operands:  # a bare handshake
        operands["beat"], places["beat"] = (
            Operand(Field("beat", 1), (), framing, (0, 0), implied=True),
            [],
        )
    if sum(each.count * each.field.bits for each in operands.values()) > WIDEST_BEAT:
        raise UsageError(f"a beat has over {WIDEST_BEAT:,} bits; test a smaller size")
    return tuple(operands.values()), places


def _mask_lanes(mask: Mask, others: Iterable[Operand], module: Module) -> int:
    """A lane wider than a byte has several bits of tkeep."""
    selected = [module.select(each) for each in listed(mask.pin)]
    bits = sum(each.type.bits * each.offsets.size for each in selected)
    widest = max(others, key=lambda each: each.count * each.field.bits, default=None)
    return widest.count if widest and bits % widest.count == 0 else bits


def _runs(places: list[tuple[Pin, int]], bits: int) -> Iterator[tuple[Pin, int, int, int]]:
    """Lanes that adjoin in their pin: its offset there, the first lane, and how many."""
    by_run = itertools.groupby(enumerate(places), lambda n: (n[1][0].name, n[1][1] - n[0] * bits))
    for _, lanes in by_run:
        (first, (pin, offset)), *others = lanes
        yield pin, offset, first, 1 + len(others)


def drive_fields(
    channel: Channel, data: str, declared: Mapping[str, PinField], places: Places, wiring: Wiring
) -> None:
    layout = channel.stream.data
    for name, slot in layout.slots.items():
        bits = slot.field.bits
        for pin, offset, first, count in _runs(places[name], bits):
            value = part_of(data, layout.bits, slot.offset + first * bits, count * bits)
            if declared[name].delay:
                value = wiring.delayed(value, count * bits, declared[name].delay)
            wiring.drive(pin, offset, count * bits, value)


def read_fields(channel: Channel, places: Places, wiring: Wiring) -> None:
    """A dead lane reads as zero, so it may be X."""
    parts = []
    for operand in channel.operands:
        lanes, bits = places[operand.name], operand.field.bits
        if not lanes:
            parts.append("1'b0")
        elif operand.mask:
            flags = places[operand.mask]
            for lane, (pin, offset) in enumerate(lanes):
                live = wiring.read(*flags[lane * len(flags) // len(lanes)], 1)
                parts.append(f"({wiring.read(pin, offset, bits)} & {{{bits}{{{live}}}}})")
        else:
            parts += [
                wiring.read(pin, at, count * bits) for pin, at, _, count in _runs(lanes, bits)
            ]
    wiring.logic.append(f"assign {channel.signal('tdata')} = {joined(parts)};")
