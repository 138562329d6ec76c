"""Runs instructions as the vector unit does, for every pass and lane at once."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from npu_models.numerics.arrays import Array
from npu_models.numerics.errors import ParameterError
from npu_models.vector.formats import Format, from_register, to_register
from npu_models.vector.instructions import NO_REGISTER, STORES, Code, Instruction
from npu_models.vector.lanes import operate


def executed(program: Sequence[Instruction]) -> Iterator[Instruction]:
    """One pass, with its loops unrolled. LOOP and AGAIN are left out."""
    return (each for each in stepped(program) if each.operation < Code.LOOP)


def stepped(program: Sequence[Instruction]) -> Iterator[Instruction]:
    """Every instruction of one pass, in the order in which the sequencer gives them."""
    position = loop_start = repeats = 0
    while True:
        instruction, position = program[position], position + 1
        yield instruction
        if instruction.operation == Code.LOOP:
            loop_start, repeats = position, instruction.immediate % 2**16
        elif instruction.operation == Code.AGAIN and repeats:
            position, repeats = loop_start, repeats - 1
        if instruction.operation == Code.FINISH:
            return


def run(
    program: Sequence[Instruction],
    words: Array,
    watch: Callable[[Code, Format, list[Array], Array], None] = lambda *_: None,
) -> Array:
    """From int8 [pass, word, lane] to the same. A pass may read only what it has written."""
    registers: dict[int, Array] = {}
    stored, taken = [], 0
    for each in executed(program):
        code, format = Code(each.operation), Format(each.format)
        registers[NO_REGISTER] = np.array([each.immediate], np.uint32)
        names = (each.a, each.b, each.c)[: code.operands]
        if not registers.keys() >= set(names):
            raise ParameterError("the program reads a register before it writes it")
        operands = [registers[name] for name in names]
        if code is Code.LOAD:
            operands, taken = (
                [to_register(words[:, taken : taken + format.size])],
                taken + format.size,
            )
        result = operate(code, format, *operands)
        watch(code, format, operands, result)
        if code in STORES:
            stored.append(from_register(np.broadcast_to(result, words.shape[::2]), format.size))
        else:
            registers[each.target] = result
    return np.concatenate(stored, axis=1)


def words_loaded(program: Sequence[Instruction]) -> int:
    return sum(Format(n.format).size for n in executed(program) if n.operation == Code.LOAD)
