"""The vector unit's bench. Every result is held, bit for bit, to the numpy model of the lanes."""

import itertools
from collections.abc import Sequence

import numpy as np

from npu_dv.kit.bench.burst import Burst
from npu_dv.kit.bench.tests import test
from npu_dv.kit.bench.timing import Timing
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.stream import Stream
from npu_dv.npu.block import Block
from npu_dv.npu.block_timing import pass_cycles
from npu_dv.npu.shared_waivers import WHOLE_WORDS
from npu_dv.npu.vpu_bins import sample_programs
from npu_dv.operators import float_stimulus as floats
from npu_dv.operators.bench import OperatorBench
from npu_dv.operators.draw import OperatorDraw, poison
from npu_dv.operators.lane_program import LaneProgram, run_program
from npu_dv.operators.operation import Fields, Operation, Operations
from npu_models import NpuConfig
from npu_models.compiler.packets import int8, reserved
from npu_models.numerics.arrays import Array, Shape
from npu_models.numerics.layout import Field, Lanes, Layout
from npu_models.vector import machine
from npu_models.vector.assembler import assemble
from npu_models.vector.formats import Format
from npu_models.vector.functions import FUNCTIONS, PROPAGATE
from npu_models.vector.instructions import (
    INSTRUCTION_FIELDS,
    LONGEST_PROGRAM,
    NO_REGISTER,
    REGISTERS,
    Code,
    Instruction,
    columns,
)

USER = Layout(Field("lanes", 8), Field("is_instruction", 1), reserved(7), *INSTRUCTION_FIELDS)
COMPUTING = [code for code in Code if code < Code.LOAD]
FORMATS = list(Format)
UNARY = (
    "reciprocal",
    "sqrt",
    "rsqrt",
    "exp",
    "log",
    "sigmoid",
    "silu",
    "tanh",
    "erf",
    "sin",
    "cos",
)


def each_stored(codes: Sequence[Code], operands: int) -> list[Instruction]:
    """Loads fp32 operands, and stores what each operation makes of them."""
    program = [Instruction(Code.LOAD, n) for n in range(operands)]
    for code in codes:
        program += [Instruction(code, 3, 0, 1, 2), Instruction(Code.STORE, a=3)]
    return [*program[:-1], Instruction(Code.FINISH, a=3)]


def converting(source: Format, target: Format) -> list[Instruction]:
    return [Instruction(Code.LOAD, 0, format=source), Instruction(Code.FINISH, a=0, format=target)]


class VpuBlock(Block, OperatorBench):
    name = "vpu"
    waivers = WHOLE_WORDS
    instance = "g_vector.u_engine.u_vpu"
    packets_matter = False
    timing = Timing(latency=4)

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        return Design(
            top="npu_vpu",
            parameters={"LANES": config.lanes},
            input=Stream("s_axis", Layout(Lanes(config.lanes, int8("x"))), USER),
            output=Stream("m_axis", Layout(Lanes(config.lanes, int8("result"))), keep=True),
        )

    @classmethod
    def is_in(cls, config: NpuConfig) -> bool:
        return bool(config.vector_unit)

    def busy_cycles(self, burst: Burst) -> int:
        programs = ((each.operator.program, len(each.inputs[0])) for each in burst.operations)
        return sum(len(program) + passes * pass_cycles(program) for program, passes in programs)

    def cover_fields(self, bins: Bins, sent: Fields, got: Fields) -> None:
        sample_programs(bins, sent, self.lanes)

    def fields(self, operation: Operation) -> Fields:
        (x,), program = operation.inputs, columns(operation.operator.instructions)
        words, count = self.in_lanes(x.shape, x=x), len(operation.operator.instructions)
        beats = count + len(words["x"])
        fields = {
            name: np.vstack([values, poison(USER.slots[name].field, (beats - count, 1))])
            for name, values in program.items()
        }
        return fields | {
            "x": np.vstack([poison(int8("x"), (count, self.lanes)), words["x"]]),
            "lanes": np.vstack([np.zeros((count, 1), int), words["lanes"]]),
            "is_instruction": np.arange(beats)[:, None] < count,
        }

    def packet_ends(self, result: Array, beats: int) -> Array:
        return np.arange(1, beats + 1) % result.shape[1] == 0

    def patience(self, operation: Operation) -> int:
        return 200 + 5 * len(operation.operator.executed)

    def _shape(self, draw: OperatorDraw, passes: int) -> Shape:
        return draw.size(passes, 2), self.lanes

    def _instruction(
        self, draw: OperatorDraw, code: Code, immediate: int, written: list[int]
    ) -> Instruction:
        """It mostly reads what has just been written. Fields that it ignores hold anything."""
        recent = [*written[-4:], *written[-2:], draw.choice(written or [NO_REGISTER]), NO_REGISTER]
        reads = [
            draw.choice(recent) if n < code.operands else draw.integer(0, 15) for n in range(3)
        ]
        target = draw.integer(0, NO_REGISTER)
        written += [target] * (code <= Code.LOAD and target != NO_REGISTER)
        a, b, c = reads
        return Instruction(code, target, a, b, c, immediate, draw.choice(FORMATS))

    def _program(self, draw: OperatorDraw, length: int) -> list[Instruction]:
        written: list[int] = []
        codes = (*COMPUTING, *[Code.LOAD] * 7, *[Code.STORE] * 12, Code.LOOP, Code.AGAIN)
        body = [Code.LOAD, *(draw.choice(codes) for _ in range(length - 2)), Code.FINISH]
        shape = (len(body),)
        immediates = floats.one_of(
            draw, shape, floats.corners(draw, shape), floats.patterns(draw, shape, 32)
        )
        program = [
            self._instruction(draw, *each, written)
            for each in zip(body, immediates.tolist(), strict=True)
        ]
        return [
            each._replace(immediate=each.immediate & ~0xFFFF | draw.integer(0, 2))
            if each.operation == Code.LOOP
            else each
            for each in program
        ]

    def _on_noise(self, draw: OperatorDraw, program: list[Instruction], passes: int) -> Operation:
        lanes = draw.choice((self.lanes, draw.integer(1, self.lanes)))
        words = draw.integers(-128, 127, (passes, machine.words_loaded(program), lanes))
        words *= draw.integers(0, 3, words.shape) > 0
        return Operation(LaneProgram(np.array(program, np.int64)), (words.astype(np.int8),))

    def _in_every_lane(self, draw: OperatorDraw, pairs: Array, *codes: Code) -> Operations:
        if draw.once("in every lane") and not draw.small:
            operands = (each[:, None].repeat(self.lanes, 1) for each in pairs.astype(np.uint32).T)
            yield run_program(each_stored(codes, 2), *operands)

    @test
    def random(self, draw: OperatorDraw) -> Operations:
        """Any instructions on any registers, each close behind the one that it depends on."""
        for _ in range(draw.size(25, 5)):
            program = self._program(draw, draw.integer(2, draw.size(60, 16)))
            yield self._on_noise(draw, program, draw.integer(1, draw.size(5, 2)))

    @test
    def sums(self, draw: OperatorDraw) -> Operations:
        """Every alignment, cancellation to every depth, ties, and both ends of the range."""
        program = each_stored((Code.ADD, Code.SUBTRACT), 2)
        yield run_program(program, *floats.addends(draw, self._shape(draw, 600)))
        yield from self._in_every_lane(draw, floats.sticky_addends(), Code.ADD, Code.SUBTRACT)

    @test
    def products(self, draw: OperatorDraw) -> Operations:
        """Ties, lone sticky bits, subnormal operands and results, and overflow."""
        program = each_stored((Code.MULTIPLY,), 2)
        yield run_program(program, *floats.factors(draw, self._shape(draw, 800)))
        yield from self._in_every_lane(draw, floats.sticky_factors(), Code.MULTIPLY)

    @test
    def specials(self, draw: OperatorDraw) -> Operations:
        """Zeros, infinities, NaN and the ends of the range, each against each, in every lane."""
        sizes = np.array([0, 1, 0x7F_FFFF, 0x3F80_0000, 0x7F7F_FFFF, 0x7F80_0000, 0x7F80_0001])
        values = np.concatenate([sizes, sizes | 1 << 31]).astype(np.uint32)
        pairs = np.array(list(itertools.product(values, values)))
        lanes = np.stack([draw.rng.permutation(pairs) for _ in range(self.lanes)], axis=1)
        a, b = np.moveaxis(lanes[: draw.size(None, 2)], -1, 0)
        yield run_program(each_stored([code for code in COMPUTING if code.operands == 2], 2), a, b)
        codes = (Code.ADD, Code.MULTIPLY, Code.LESS, Code.EQUAL)
        yield from self._in_every_lane(draw, floats.nearly_special(), *codes)

    @test
    def exponents(self, draw: OperatorDraw) -> Operations:
        """Scaling to and past both ends, exponents of subnormals, and rounding to an integer."""
        shape = self._shape(draw, 250)
        yield run_program(
            each_stored((Code.SCALE, Code.EXPONENT), 2), *floats.scalings(draw, shape)
        )
        yield run_program(
            each_stored((Code.ROUND,), 1), floats.narrowings(draw, shape, Format.INT32)
        )

    @test
    def bits(self, draw: OperatorDraw) -> Operations:
        """Comparisons of near and equal values, selection on each bit, and integer operations."""
        shape = self._shape(draw, 300)
        yield run_program(each_stored((Code.LESS, Code.EQUAL), 2), *floats.addends(draw, shape))
        lone = (1 << draw.integers(0, 40, shape)).astype(np.uint32)
        a, b = floats.patterns(draw, (2, *shape), 32).astype(np.uint32)
        yield run_program(each_stored((Code.SELECT,), 3), a[:100], b[:100], lone[:100])
        yield run_program(each_stored(COMPUTING[Code.AND : Code.WIDEN], 2), a[:60], b[:60])
        yield from self._selections(draw) if draw.once("each bit") and not draw.small else ()

    def _selections(self, draw: OperatorDraw) -> Operations:
        """On zero and on each bit alone, in every register and in the immediate."""
        lone = (1 << np.arange(33)).astype(np.uint32)
        lanes, hundred = draw.rng.permuted(np.tile(lone, (self.lanes, 1)), axis=1).T, 0x42C8_0000
        program = [Instruction(Code.LOAD, n) for n in range(REGISTERS)]
        program += [
            Instruction(Code.SELECT, n, b=n, c=n, immediate=hundred) for n in range(REGISTERS)
        ]
        program += [Instruction(Code.STORE, a=n, format=Format.INT8) for n in range(REGISTERS)]
        finish = Instruction(Code.FINISH, a=0)
        yield run_program([*program, finish], *[lanes] * REGISTERS)
        program = [Instruction(Code.LOAD, n) for n in range(2)]
        for each in lone.tolist():
            program += [
                Instruction(Code.SELECT, 2, 0, 1, immediate=each),
                Instruction(Code.STORE, a=2),
            ]
        yield run_program([*program, finish], lanes[:1], ~lanes[:1])

    @test
    def loads(self, draw: OperatorDraw) -> Operations:
        """Each 8-bit format all over its range, and the wider formats at their corners."""
        for format in Format:
            bits = floats.patterns(draw, self._shape(draw, 120), 8 * format.size)
            if format.size == 1:
                every = np.arange(256).repeat(self.lanes).reshape(256, -1)
                bits = draw.rng.permuted(every, axis=0)[: draw.size(64, 2)]
            yield run_program(converting(format, Format.FP32), bits.astype(f"u{format.size}"))

    @test
    def stores(self, draw: OperatorDraw) -> Operations:
        """Each narrow format's ties, subnormals, largest number and overflow."""
        for format in list(Format)[Format.BF16 :]:
            x = floats.narrowings(draw, self._shape(draw, 300), format)
            yield run_program(converting(Format.FP32, format), x)

    @test
    def functions(self, draw: OperatorDraw) -> Operations:
        """The compiler's programs for division, roots, transcendentals and folds."""
        shape, fp32 = self._shape(draw, 3), Format.FP32
        for name in draw.rng.permutation([*UNARY, "divide", "pow"])[: draw.size(None, 2)]:
            operands = [floats.ordinary(draw, shape, fp32) for _ in range(2 - (name in UNARY))]
            yield run_program(assemble(FUNCTIONS[name](), [fp32] * len(operands), fp32), *operands)
        terms = [floats.ordinary(draw, shape, Format.BF16) for _ in range(draw.integer(1, 9))]
        argmax = assemble(FUNCTIONS["argmax"](PROPAGATE), [Format.BF16], Format.INT32, len(terms))
        yield run_program(argmax, *terms)

    @test
    def long_programs(self, draw: OperatorDraw) -> Operations:
        """Programs that fill their memory, every register at once, and counts up to the largest."""
        yield self._on_noise(draw, self._program(draw, draw.size(LONGEST_PROGRAM, 20)), 2)
        order = draw.rng.permutation(REGISTERS).tolist()
        program = [Instruction(Code.LOAD, n) for n in order]
        for n in order:
            others = draw.rng.permutation(REGISTERS)[:2].tolist()
            for reads in ((n, *others), (others[0], n, others[1]), (*others, n)):
                program += [Instruction(Code.SELECT, n, *reads), Instruction(Code.STORE, a=n)]
        yield self._on_noise(draw, [*program, Instruction(Code.FINISH, a=0)], draw.size(4, 1))
        longest = draw.size(2**16 if draw.once("the longest loop") else draw.integer(2, 2**10), 8)
        counter = Instruction(Code.INT_ADD, 0, 0, immediate=1)
        loop = Instruction(Code.LOOP, immediate=longest - 1)
        load, finish = converting(Format.FP32, Format.FP32)
        yield self._on_noise(draw, [load, loop, counter, Instruction(Code.AGAIN), finish], 1)
