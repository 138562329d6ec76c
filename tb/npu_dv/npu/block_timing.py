"""What the blocks' rates share. docs/packets.md states each one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from npu_models.numerics.arrays import Array
from npu_models.vector import machine
from npu_models.vector.formats import Format
from npu_models.vector.instructions import NO_REGISTER, STORES, Code, Instruction

SOFTMAX_ROW = 43  # cycles beside its three passes: two through the pipeline, and the reciprocal
OPERAND_DELAY = 4  # from an instruction to one that reads its result


def packet_lengths(last: Array) -> Array:
    return np.diff(np.flatnonzero(last), prepend=-1)


def overlapped(beats: Array, afterwards: ArrayLike) -> int:
    """The cycles of packets whose work `afterwards` goes on while the next one comes in."""
    busy = np.broadcast_to(afterwards, beats.shape)
    return int(np.maximum(beats, np.append(0, busy[:-1])).sum() + busy[-1])


def pass_cycles(program: Sequence[Instruction]) -> int:
    """Of the vector unit, in a pass that follows another."""
    steps = {each: _step(each) for each in program}
    ready, cycle = [0] * (NO_REGISTER + 1), 0
    for each in machine.stepped(program):
        more_bytes, writes = steps[each]
        cycle = max(cycle + 1, ready[each.a], ready[each.b], ready[each.c]) + more_bytes
        if writes:
            ready[each.target] = cycle + OPERAND_DELAY
    # The first instruction may name a register that the pass before has yet to write.
    first = program[0]
    waits = (ready[register] - cycle - 2 for register in (first.a, first.b, first.c))
    return 1 + cycle + max(0, *waits)


def _step(instruction: Instruction) -> tuple[int, bool]:
    """The bytes that it moves after its first, and whether it writes a register."""
    code = instruction.operation
    more_bytes = Format(instruction.format).size - 1 if code in (Code.LOAD, *STORES) else 0
    return more_bytes, code < Code.STORE and instruction.target != NO_REGISTER
