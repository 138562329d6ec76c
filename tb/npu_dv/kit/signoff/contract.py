"""A design among surroundings that can do all that is legal, and see all that has a meaning."""

from collections.abc import Iterator
from dataclasses import dataclass

from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.instance import instance_lines, signal_lines
from npu_dv.kit.ports.operand import Operand
from npu_dv.kit.ports.verilog import joined, part_of, sized, vector
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.layout import Layout

VIEW, SEEN, CHOSEN = "npu_dv_view", "seen", "chosen"


@dataclass(frozen=True)
class Contract:
    """What a design's manual says beyond its ports. Fields are those of its one input."""

    limits: tuple[str, ...] = ()  # HDL that holds of each beat, with its fields in braces
    void_faults: bool = False  # the `result` of a lane with a `fault` means nothing
    whole_beats: bool = False  # even the bytes that tkeep leaves out have a meaning


def view_source(wiring: Wiring, contract: Contract, mutants: int) -> str:
    """A reset comes first. Its output `seen` has all that counts, unchecked pins too."""
    ports = ["input clk", "input not_reset", f"input [{mutants}:0] {CHOSEN}"]
    lines = [
        "logic started = 0;",
        "always @(posedge clk) started <= 1;",
        "wire rst_n = started && not_reset;",
        *signal_lines(wiring),
    ]
    seen = [(part_of(pin.wire, pin.type.bits, at, bits), bits) for pin, at, bits in wiring.unread]
    for each in wiring.channels.values():
        if each.is_source:
            ports += [f"input {vector(bits)}{name}_free" for name, bits in _offered(each).items()]
            lines += _source(each, contract, is_plain=not wiring.design.driven)
            seen.append((f"({each.moves})", 1))  # no source may wait for tready
        else:
            ports.append(f"input {each.name}_free")
            lines.append(f"assign {each.signal('tready')} = {each.name}_free;")
            seen += _meant(each, contract)
    ports.append(f"output {vector(sum(bits for _, bits in seen))}{SEEN}")
    lines += instance_lines(wiring, netlist=True, selector=CHOSEN * (mutants > 0))
    lines.append(f"assign {SEEN} = {joined([text for text, _ in seen])};")
    return "\n".join([f"module {VIEW}({', '.join(ports)});", *lines, "endmodule\n"])


def _offered(channel: Channel) -> dict[str, int]:
    widths = channel.stream.widths
    return {channel.signal(name): bits for name, bits in widths.items() if name != "tready"}


def _source(channel: Channel, contract: Contract, *, is_plain: bool) -> list[str]:
    """It makes any legal offer, and holds it until it is taken. Between offers it drives junk."""
    name, valid = channel.name, channel.signal("tvalid")
    fields = {each: _lanes(channel, each, "_free")[0] for each in channel.stream.slots}
    legal = [f"{valid}_free", *(each.format_map(fields) for each in contract.limits)]
    if is_plain and not (channel.configures or channel.memory):
        legal += [n for each in channel.operands for n in _within_limits(channel, each)]
        for signal, layout in (("tdata", channel.stream.data), ("tuser", channel.stream.user)):
            if reserved := _reserved_bits(layout):
                legal.append(
                    f"({channel.signal(signal)}_free & {sized(reserved, layout.bits)}) == 0"
                )
    lines = [f"logic {name}_waits = 0;"]
    for each, bits in list(_offered(channel).items())[1:]:
        lines += [
            f"logic {vector(bits)}{each}_held = 0;",
            f"always @(posedge clk) if ({valid}) {each}_held <= {each};",
            f"assign {each} = {name}_waits ? {each}_held : {each}_free;",
        ]
    return [
        *lines,
        f"always @(posedge clk) {name}_waits <= rst_n && {valid} && !{channel.signal('tready')};",
        f"assign {valid} = {name}_waits || {' && '.join(f'({each})' for each in legal)};",
    ]


def _lanes(channel: Channel, field: str, suffix: str = "") -> list[str]:
    """Each lane of a field, as a signed number."""
    stream = channel.stream
    signal = "tdata" if field in stream.data.slots else "tuser"
    slot, width = stream.slots[field], stream.widths[signal]
    parts = (
        part_of(channel.signal(signal) + suffix, width, int(offset), slot.field.bits)
        for offset in slot.offsets
    )
    return [
        f"$signed({each if slot.field.signed else joined([each, sized(0, 1)])})" for each in parts
    ]


def _within_limits(channel: Channel, operand: Operand) -> Iterator[str]:
    """Where a mask or tkeep may leave lanes out, those may hold anything."""
    is_number = operand.kind == "integer" and not operand.float_type
    if (
        not is_number
        or operand.mask
        or channel.stream.keep
        or operand.name not in channel.stream.slots
    ):
        return

    def number(value: int) -> str:
        return f"$signed({sized(int(value), operand.field.bits + 1)})"

    for free in _lanes(channel, operand.name, "_free"):
        if operand.choices:
            yield " || ".join(f"{free} == {number(each)}" for each in operand.choices)
        elif operand.limits:
            yield f"{number(operand.lowest)} <= {free} && {free} <= {number(operand.highest)}"


def _reserved_bits(layout: Layout) -> int:
    named = (
        (1 << slot.field.bits) - 1 << int(offset)
        for slot in layout.slots.values()
        for offset in slot.offsets
    )
    return (1 << layout.bits) - 1 - sum(named)


def _meant(channel: Channel, contract: Contract) -> list[tuple[str, int]]:
    """An output's signals, with zeros for a beat that is not valid and a lane that is void."""
    stream, valid = channel.stream, channel.signal("tvalid")
    data, width = channel.signal("tdata"), stream.data.bits
    reasons = [[valid] for _ in range(width)]
    if stream.keep and not contract.whole_beats:
        for bit in range(width):
            reasons[bit].append(part_of(channel.signal("tkeep"), stream.data.bytes, bit // 8, 1))
    if contract.void_faults and "fault" in stream.slots and "result" in stream.data.slots:
        slot, faults = stream.slots["result"], _lanes(channel, "fault")
        for offset, fault in zip(slot.offsets, faults * (len(faults) == slot.count), strict=False):
            for bit in range(offset, offset + slot.field.bits):
                reasons[bit].append(f"{fault} == 0")
    others = [
        (channel.signal(n), bits) for n, bits in list(stream.widths.items())[2:] if n != "tdata"
    ]
    return [
        (valid, 1),
        *((f"({valid} ? {name} : {sized(0, bits)})", bits) for name, bits in others),
        *((f"({' && '.join([*reasons[n], part_of(data, width, n, 1)])})", 1) for n in range(width)),
    ]
