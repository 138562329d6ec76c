"""One cycle of the sequencer from any state, so that each address gives what was written there."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import (
    FALSE,
    Term,
    all_of,
    eq,
    field,
    implies,
    ite,
    ne,
    not_,
    select,
    variable,
)
from npu_dv.kit.ports.design import INPUT
from npu_dv.kit.prove.claim import Goal
from npu_dv.kit.prove.machine import Machine
from npu_dv.npu.claims.vpu_programs import Program
from npu_dv.operators.operation import Operation
from npu_models.vector.formats import Format
from npu_models.vector.instructions import (
    INSTRUCTION,
    LONGEST_PROGRAM,
    NO_REGISTER,
    REGISTERS,
    Code,
    Instruction,
)

_NEXT, _MEMORY = "u_sequencer.next_q", "u_sequencer.u_program.words_q"
# Each field's lowest bit and its size
_PLACES = {
    name: (int(INSTRUCTION.slots[name].offsets[0]), INSTRUCTION.slots[name].field.bits)
    for name in Instruction._fields
}


def sequencer_goals(machine: Machine, lanes: int) -> Iterator[Goal]:
    machine.restart(frozenset())
    address, running, held = map(machine.read, (_NEXT, "running", "instruction"))
    before, operation = _words(machine), field(held, *_PLACES["operation"])
    highest = {"operation": max(Code), "format": max(Format)}
    fields = {n: variable(n, 0, highest.get(n, 2**bits - 1)) for n, (_, bits) in _PLACES.items()}
    written = sum((fields[name] << low for name, (low, _) in _PLACES.items()), FALSE)
    valid, is_instruction = variable("valid", 0, 1), variable("is_instruction", 0, 1)
    beat = {"tvalid": valid, "is_instruction": is_instruction, "lanes": variable("lanes", 1, lanes)}
    beat["x"] = variable("x", -128, 127)
    cycle = machine.cycle({INPUT: fields | beat}, variable("ready", 0, 1))

    writes = not_(running) & valid & is_instruction
    words = enumerate(zip(before, _words(machine), strict=True))
    stored = all_of(*(eq(new, ite(writes & eq(address, n), written, x)) for n, (x, new) in words))
    replay = partial(_programs, lanes, address, written)
    yield Goal("the stored program", stored & implies(writes, cycle.taken[INPUT]), cases=replay)

    fetches = ite(running, cycle.read("done"), valid & not_(is_instruction))
    ends = ite(writes, eq(fields["operation"], Code.FINISH), running & eq(operation, Code.FINISH))
    runs, fetched = ite(fetches, not_(ends), running), ite(fetches, select(address, before), held)
    following = ite(writes | fetches, ite(ends, 0, address + 1 & LONGEST_PROGRAM - 1), address)
    no_jump = implies(running, ne(operation, Code.AGAIN))
    replay = partial(_programs, lanes, address, ite(writes, written, fetched))
    for label, holds in (
        ("the instruction that is read", implies(runs, eq(machine.read("instruction"), fetched))),
        ("the next address", eq(machine.read(_NEXT), following)),
        ("a pass's start and end", eq(machine.read("running"), runs)),
    ):
        yield Goal(label, holds, no_jump, replay)


def _words(machine: Machine) -> list[Term]:
    return [machine.read_word(_MEMORY, n) for n in range(LONGEST_PROGRAM)]


def _programs(lanes: int, address: Term, word: Term, values: Values) -> Iterator[list[Operation]]:
    """With that word at that address, and then with others that show more of its fields."""
    place, loaded = values[address], min(values[address], REGISTERS)
    own = {name: values[field(word, *each)] for name, each in _PLACES.items()}
    own |= {name: NO_REGISTER for name in "abc" if own[name] >= loaded}
    own["format"] = min(own["format"], max(Format))
    kept = own | {"target": own["target"] % REGISTERS}
    immediate = {"a": NO_REGISTER, "b": NO_REGISTER, "format": Format.FP32}
    for fields in (
        own,
        kept | immediate,
        kept | {"operation": Code.XOR},
        kept | immediate | {"operation": Code.SELECT},
        own | immediate | {"operation": Code.FINISH},
    ):
        program, code = Program(lanes), fields["operation"]
        if code > Code.FINISH:
            continue
        program.load(*range(loaded))
        for _ in range(place - loaded):
            program.add(Code.XOR)
        program.add(Code(code), **{n: x for n, x in fields.items() if n != "operation"})
        if code != Code.FINISH:
            program.load(*[NO_REGISTER] * (not loaded))  # a pass needs a beat
            program.finish(NO_REGISTER if code == Code.STORE else fields["target"])
        if program.loads and len(program.instructions) <= LONGEST_PROGRAM:
            loads = [each for _, words in program.loads for each in words]
            drawn = np.random.default_rng(1).integers(0, 2**32, len(loads)).tolist()
            numbers = dict(zip(loads, drawn, strict=True)) | {program.live: lanes}
            yield [program.operation(Values(numbers))]
