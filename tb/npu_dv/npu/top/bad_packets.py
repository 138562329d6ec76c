"""Ways to spoil a program, each with the status that the NPU must give for it."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from npu_dv.npu.top.header_limits import POOLS
from npu_dv.npu.top.inference import Damage
from npu_dv.operators.draw import OperatorDraw
from npu_models import NpuConfig, Program
from npu_models.compiler.headers import loop_fields
from npu_models.compiler.packets import BEGIN, COMMAND, COPY, HEADER_WORDS, Cause, Opcode
from npu_models.compiler.site import Loop
from npu_models.numerics.layout import Layout
from npu_models.vector.formats import Format
from npu_models.vector.instructions import INSTRUCTION, LONGEST_PROGRAM, Code, Instruction

Damages = Iterator[Damage]


def _set(packet: int, cause: Cause, name: str, value: int, layout: Layout = COMMAND) -> Damage:
    slot = layout.slots[name]
    return Damage(packet, cause, patch=(slot.offset, slot.field.bits, value))


def _square(packet: int, cause: Cause, name: str, side: int) -> Damage:
    """Sets a field of rows, and the field of columns that follows it."""
    return Damage(packet, cause, patch=(COMMAND.slots[name].offset, 32, side << 16 | side))


def _field(program: Program, packet: int, name: str) -> int:
    header = program.packets[packet].beats[:HEADER_WORDS, :8].reshape(1, -1)
    return int(COMMAND.unpack(header, name)[0, 0])


def _commands(program: Program) -> list[int]:
    """Those with the usual header."""
    others = (Opcode.BEGIN, Opcode.END, Opcode.COPY)
    return [n for n, packet in enumerate(program.packets) if packet.opcode not in others]


def unknown_opcodes(draw: OperatorDraw, program: Program) -> Damages:
    unknown = sorted(set(range(256)) - set(Opcode))
    one_bit_off = sorted({code ^ 1 << bit for code in Opcode for bit in range(8)} - set(Opcode))
    for opcode in (0, 255, draw.choice(unknown), *draw.rng.permutation(one_bit_off)[:12].tolist()):
        packet = draw.integer(1, len(program.packets) - 1)
        yield _set(packet, Cause.UNKNOWN_OPCODE, "opcode", opcode)


def wrong_lengths(draw: OperatorDraw, lengths: list[int]) -> Damages:
    for packet, length in enumerate(lengths):
        yield Damage(packet, Cause.LATE_TLAST, beats=length + draw.choice((1, 1, 2, 30)))
        if length > 1:
            early = draw.choice((1, min(HEADER_WORDS, length - 1), draw.integer(1, length - 1)))
            yield Damage(packet, Cause.EARLY_TLAST, beats=draw.choice((early, length - 1)))


def bad_addresses(draw: OperatorDraw, program: Program) -> Damages:
    words, lanes = program.config.activation_words, program.config.lanes
    for packet in _commands(program):
        role = draw.choice(("source", "target"))
        height, width, channels = (
            _field(program, packet, f"{role}_{name}") for name in ("height", "width", "channels")
        )
        one_past = words - height * width * -(-channels // lanes) + 1
        address = draw.choice(
            (one_past, one_past, words << draw.integer(0, 24 - words.bit_length()))
        )
        yield _set(packet, Cause.BAD_ADDRESS, f"{role}_address", address)
        if program.packets[packet].opcode is Opcode.ADD:
            yield _set(packet, Cause.BAD_ADDRESS, "second_address", one_past)
            yield _set(packet, Cause.BAD_ADDRESS, "second_address", draw.integer(words, 2**24 - 1))
        if program.packets[packet].opcode is Opcode.CONV:
            for name in ("source_height", "target_height"):
                yield _square(packet, Cause.BAD_ADDRESS, name, draw.integer(2**12, 2**16 - 1))
            yield _set(packet, Cause.BAD_ADDRESS, "target_channels", draw.integer(2**23, 2**24 - 1))


def bad_fields(draw: OperatorDraw, program: Program) -> Damages:
    for name in ("version", "rows", "lanes"):
        yield _set(0, Cause.BAD_FIELD, name, 3, BEGIN)
    for packet, lowest in ((0, 32), (len(program.packets) - 1, 8)):
        yield Damage(packet, Cause.BAD_FIELD, patch=(draw.integer(lowest, 63), 1, 1))
    sizes = ("height", "width", "channels", "_y", "_x", "depth_multiplier")
    for name in COMMAND.slots:
        if name.endswith(sizes):
            yield _set(draw.choice(_commands(program)), Cause.BAD_FIELD, name, 0)
    for packet in _commands(program):
        opcode = program.packets[packet].opcode
        if opcode in (Opcode.MAX_POOL, Opcode.AVERAGE_POOL):
            yield _square(packet, Cause.BAD_FIELD, "kernel_y", 256)
        if opcode is Opcode.DEPTHWISE:
            yield _square(packet, Cause.BAD_FIELD, "kernel_y", draw.integer(2**12, 2**16 - 1))
            yield _set(packet, Cause.BAD_FIELD, "source_channels", draw.integer(2**16, 2**24 - 1))
            yield _set(packet, Cause.BAD_FIELD, "depth_multiplier", draw.integer(10, 2**16 - 1))
        if opcode is Opcode.CONV:  # a sum too long for the weight buffer, yet not restreamed
            yield _set(packet, Cause.BAD_FIELD, "source_channels", program.config.weight_words + 1)
            continue
        if opcode is Opcode.MATMUL:
            yield _set(packet, Cause.BAD_FIELD, "target_channels", program.config.lanes + 1)
            continue
        has_window = opcode in (Opcode.DEPTHWISE, *POOLS)
        name = f"target_{'channels' if has_window else draw.choice(sizes[:3])}"
        yield _set(packet, Cause.BAD_FIELD, name, _field(program, packet, name) + 1)


def reserved_bits(packet: int, layout: Layout = COMMAND) -> Damages:
    slots = layout.slots.values()
    named = {at + bit for slot in slots for at in slot.offsets for bit in range(slot.field.bits)}
    for bit in sorted(set(range(layout.bits)) - named):
        yield Damage(packet, Cause.BAD_FIELD, patch=(bit, 1, 1))


def marker_bits(end: int) -> Damages:
    """`end` is the number of the program's last packet."""
    yield from reserved_bits(0, BEGIN)
    yield from (Damage(end, Cause.BAD_FIELD, patch=(bit, 1, 1)) for bit in range(8, 64))


def bad_copies(packet: int, config: NpuConfig) -> Damages:
    yield from reserved_bits(packet, COPY)
    for run in (0, config.lanes + 1, *(1 << n | 1 for n in range(config.lanes.bit_length(), 8))):
        yield _set(packet, Cause.BAD_FIELD, "run", run, COPY)
    starts = ("source_start", "target_start")
    for name in starts:
        beyond = (1 << bit for bit in range(config.activation_bytes.bit_length() - 1, 32))
        for start in beyond:
            yield _set(packet, Cause.BAD_ADDRESS, name, start, COPY)
    for name, (start, step) in itertools.product(
        starts, ((config.activation_bytes - 2, 1), (1, -1))
    ):
        loop = loop_fields([Loop(3, *(step * (each == name) for each in starts))])
        fields = (
            dict.fromkeys(COPY.slots, 0) | loop | {"opcode": Opcode.COPY, "run": 1, name: start}
        )
        bits = int.from_bytes(COPY.pack(fields, 1).tobytes(), "little")
        yield Damage(packet, Cause.BAD_ADDRESS, patch=(0, COPY.bits, bits))  # its third move leaves
    for run in range(2, config.lanes + 1):
        for lane, name in itertools.product(range(config.lanes - run + 1, config.lanes), starts):
            bits = run | lane << COPY.slots[name].offset - 8
            yield Damage(packet, Cause.BAD_ADDRESS, patch=(8, 120, bits))


def longest_program(program: Program) -> Damage:
    """No damage at all: instructions that keep nothing go ahead, until the memory is full."""
    (packet,) = (n for n, each in enumerate(program.packets) if each.opcode is Opcode.VECTOR)
    own = program.packets[packet].beats[HEADER_WORDS:, :8]
    idle = INSTRUCTION.pack_one(Instruction(Code.OR)._asdict())
    words = idle.tobytes() * (LONGEST_PROGRAM - len(own)) + own.tobytes()
    patch = COMMAND.bits, 8 * len(words), int.from_bytes(words, "little")
    return Damage(packet, Cause.NONE, HEADER_WORDS + LONGEST_PROGRAM, patch)


def short_source(program: Program) -> Damage:
    """No damage to a VECTOR whose source's words are all alike, as the last one repeats."""
    (packet,) = (n for n, each in enumerate(program.packets) if each.opcode is Opcode.VECTOR)
    return _square(packet, Cause.NONE, "source_height", 1)


def bad_programs(program: Program) -> Damages:
    """For a program whose VECTOR command has three instructions."""
    (packet,) = (n for n, each in enumerate(program.packets) if each.opcode is Opcode.VECTOR)
    first, format = COMMAND.bits, INSTRUCTION.slots["format"]
    for damage in reserved_bits(packet, INSTRUCTION):
        assert damage.patch is not None
        yield replace(damage, patch=(first + damage.patch[0], 1, 1))
    for code in range(len(Code), 32):
        yield Damage(packet, Cause.BAD_FIELD, patch=(first, 5, code))
    for code in range(len(Format), 16):
        yield Damage(packet, Cause.BAD_FIELD, patch=(first + format.offset, 4, code))
    yield Damage(packet, Cause.LATE_TLAST, patch=(first, 5, Code.FINISH))
    for count, cause in (
        (LONGEST_PROGRAM, Cause.EARLY_TLAST),
        (LONGEST_PROGRAM + 1, Cause.BAD_FIELD),
    ):
        yield Damage(packet, cause, HEADER_WORDS + count, (first, 64 * count, 0))
