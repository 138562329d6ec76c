"""The vector unit's accuracy: what is swept on the RTL, and the bound that each sweep must meet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.bench.job import Job
from npu_dv.kit.check.rules import Exact
from npu_dv.npu.benches import job_of
from npu_dv.npu.blocks.vpu import UNARY
from npu_dv.operators import float_stimulus as floats
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.lane_program import run_program
from npu_models import NpuConfig, from_planes
from npu_models.numerics.arrays import Array
from npu_models.numerics.distance import ulp
from npu_models.numerics.floats import f32, quietly
from npu_models.vector.assembler import assemble
from npu_models.vector.formats import Format
from npu_models.vector.functions import FUNCTIONS
from npu_models.vector.instructions import Code, Instruction

VALUES_PER_JOB = 1 << 19
WIDE_SAMPLE, CORNER_PAIRS = 1 << 20, 10_000_000
# As the specification has it, sigmoid is 0 once exp(-x) overflows fp32.
SIGMOID_ENDS = -np.log(float(np.finfo(f32).max))
Inputs = Callable[[OperatorDraw, Array], tuple[Array, ...]]  # for these places in a sweep


@dataclass(frozen=True)
class Bound:
    """A result is right if it is the nearest number to the ideal, or within any of these."""

    ulps: float = 0
    relative: float = 0
    absolute: float = 0


@dataclass
class Errors:
    """The worst, where the ideal is a normal number."""

    inputs: int = 0
    ulps: float = 0
    relative: float = 0
    absolute: float = 0  # of those past the relative bound
    wrong: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Sweep:
    function: str
    format: Format
    over: str
    count: int
    inputs: Inputs
    bound: Bound | None = None  # without one, the scoreboard's numpy or ml_dtypes is the answer

    @property
    def name(self) -> str:
        return f"{self.function}.{self.format.label}.{self.over.split()[0]}"

    def program(self, operands: int) -> list[Instruction]:
        if self.function == "convert":
            stores = [Instruction(Code.STORE, a=0, format=each) for each in Format]
            load = Instruction(Code.LOAD, 0, format=self.format)
            return [load, *stores[:-1], stores[-1]._replace(operation=Code.FINISH)]
        return assemble(FUNCTIONS[self.function](), [self.format] * operands, self.format)

    def jobs(self, config: NpuConfig, one_in: int) -> Iterator[Job]:
        # An odd stride, so that a sample takes in the low bits too
        places = range(0, self.count, min(one_in, max(1, self.count // 256)) | 1)
        for number, start in enumerate(range(0, len(places), VALUES_PER_JOB)):
            some = places[start : start + VALUES_PER_JOB]
            whole_words = np.resize(
                np.arange(some.start, some.stop, some.step),
                (-(-len(some) // config.lanes), config.lanes),
            )
            operands = self.inputs(OperatorDraw(number, self.name), whole_words)
            operation = run_program(self.program(len(operands)), *operands)
            case = Case("vpu", f"sweep.{self.name}", 1, (Phase((operation,)),), config)
            yield job_of(case, record=True)

    @quietly
    def judge(self, words: Array, stored: Array, errors: Errors) -> None:
        """Adds one job's inputs, and what the RTL made of them."""
        errors.inputs += words[:, 0].size
        if self.bound is None:
            return
        dtype, ideal = self.format.dtype, FUNCTIONS[self.function]().ideal
        planes = np.split(words, words.shape[1] // self.format.size, axis=1)
        operands = [from_planes(each, dtype).astype(np.float64) for each in planes]
        assert ideal is not None
        want, got = ideal(*(x[None] for x in operands)), from_planes(stored, dtype)
        if self.function in ("sigmoid", "silu"):
            want = np.where(operands[0] < SIGMOID_ENDS, want * 0, want)
        # Rounding twice is harmless here, as float64 has over twice the bits of any format.
        nearest, error = want.astype(dtype), np.abs(got.astype(np.float64) - want)
        ulps, relative = error / ulp(want, dtype), error / np.abs(want)
        normal = np.isfinite(nearest) & (ulp(want, dtype) > ulp(np.zeros(1), dtype))
        near = (ulps <= self.bound.ulps) | (relative <= self.bound.relative)
        beyond = normal & ~near & bool(self.bound.absolute)
        near |= (error <= self.bound.absolute) | (~normal & (ulps <= 4) & (self.bound != Bound()))
        wrong = Exact().wrong(nearest, got) & ~(near & (want != 0))
        errors.ulps = float(ulps[normal & ~beyond].max(initial=errors.ulps))
        errors.relative = float(relative[normal & ~beyond].max(initial=errors.relative))
        errors.absolute = float(error[beyond].max(initial=errors.absolute))
        errors.wrong += [
            f"{self.function}({', '.join(str(x[place]) for x in operands)}) is {got[place]}, "
            f"not {want[place]}"
            for place in map(tuple, np.argwhere(wrong)[:3])
        ]


def _every(format: Format, _: OperatorDraw, places: Array) -> tuple[Array, ...]:
    return (places.astype(f"u{format.size}"),)


def _one_to_four(_: OperatorDraw, places: Array) -> tuple[Array, ...]:
    return ((places + f32(1).view(np.uint32)).astype(np.uint32),)


@quietly
def _anywhere(draw: OperatorDraw, places: Array) -> tuple[Array, ...]:
    """A third each: any bits, the corners, and sizes at which the functions do the most."""
    shape = places.shape
    moderate = (draw.signs(shape) * 2 ** draw.rng.uniform(-8, 7, shape)).astype(f32).view(np.uint32)
    any_bits = draw.integers(0, 2**32 - 1, shape).astype(np.uint32)
    return (floats.one_of(draw, shape, any_bits, floats.corners(draw, shape), moderate),)


def _quotients(draw: OperatorDraw, places: Array) -> tuple[Array, ...]:
    a, b = floats.factors(draw, places.shape)
    return a, b ^ np.uint32(0x7F80_0000)


@quietly
def _powers(draw: OperatorDraw, places: Array) -> tuple[Array, ...]:
    """Mostly with results all over the range, where the logarithm needs every bit."""
    (x,), (y,), shape = _anywhere(draw, places), _anywhere(draw, places), places.shape
    aimed = draw.rng.uniform(-104, 89, shape) / np.log(np.abs(x.view(f32)).astype(float))
    exponents = (each.astype(f32).view(np.uint32) for each in (aimed, aimed, np.rint(aimed)))
    return x, floats.one_of(draw, shape, y, *exponents)


def all_sweeps() -> list[Sweep]:
    fp32, rounded, close = Format.FP32, Bound(), Bound(relative=4e-6)
    sweeps = [
        Sweep("convert", each, "all", 256**each.size, partial(_every, each))
        for each in Format
        if each.size < 4
    ]
    for each in (Format.FP16, Format.BF16):
        for name in ("abs", "negate", "floor", "ceil", *UNARY):
            bound = Bound(ulps=1) if name in UNARY else rounded
            sweeps.append(Sweep(name, each, "all", 2**16, partial(_every, each), bound))
    for name, pairs in (("add", floats.addends), ("mul", floats.factors)):
        inputs = partial(lambda pairs, draw, places: pairs(draw, places.shape), pairs)
        sweeps.append(Sweep(name, fp32, "corners", CORNER_PAIRS, inputs, rounded))
    for name in ("reciprocal", "sqrt"):
        sweeps.append(Sweep(name, fp32, "all of [1, 4)", 2**24, _one_to_four, rounded))
    bounds = dict.fromkeys(("reciprocal", "sqrt", "divide", "floor", "ceil"), rounded)
    bounds |= {"exp": Bound(ulps=4)} | dict.fromkeys(("sin", "cos"), Bound(0, 4e-6, 1e-6))
    for name in (*UNARY, "floor", "ceil", "divide", "pow"):
        drawn = {"divide": _quotients, "pow": _powers}.get(name, _anywhere)
        sweeps.append(Sweep(name, fp32, "sample", WIDE_SAMPLE, drawn, bounds.get(name, close)))
    return sweeps
