"""What is covered at the vector unit's ports: instructions, and the corners that they met."""

import itertools
from functools import partial

import ml_dtypes
import numpy as np

from npu_dv.kit.check.bins import Bins
from npu_dv.operators.operation import Fields
from npu_models.numerics.arrays import Array
from npu_models.numerics.distance import ulp
from npu_models.numerics.floats import quietly
from npu_models.vector import lanes, machine
from npu_models.vector.formats import Format
from npu_models.vector.instructions import LONGEST_PROGRAM, NO_REGISTER, Code, Instruction

WATCHED_PASSES, WATCHED_STEPS = 1000, 2000  # of each program, which is run again to see its values
EXACTLY = {Code.ADD: np.add, Code.SUBTRACT: np.subtract, Code.MULTIPLY: np.multiply}
NARROW_FLOATS = (Format.BF16, Format.FP16, Format.FP8E4M3, Format.FP8E5M2)
INTEGERS = {Format.INT32: 2**31, Format.INT8: 128, Format.INT4: 8}


def sample_programs(bins: Bins, sent: Fields, lane_count: int) -> None:
    is_instruction = sent["is_instruction"][:, 0] == 1
    _instructions(bins, {name: sent[name][is_instruction, 0] for name in Instruction._fields})
    bins.point("lanes", sent["lanes"][~is_instruction], range(1, lane_count + 1))
    nothing = np.zeros(0, np.uint32)
    for code, format in itertools.product((*EXACTLY, Code.ROUND, Code.STORE, Code.LOAD), Format):
        _values(bins, code, format, [nothing] * 2, nothing)
    bins.flag("program.longest", False)

    edges = [0, *(np.flatnonzero(np.diff(is_instruction)) + 1).tolist(), len(is_instruction)]
    for first, middle, end in zip(edges[::2], edges[1::2], edges[2::2], strict=False):
        rows = np.hstack([sent[name][first:middle] for name in Instruction._fields])
        program = [Instruction(*row) for row in rows.tolist()]
        bins.flag("program.longest", len(program) == LONGEST_PROGRAM)
        if next(itertools.islice(machine.executed(program), WATCHED_STEPS, None), None) is None:
            words = sent["x"][middle:end, : sent["lanes"][middle, 0]].astype(np.int8)
            words = words.reshape(-1, machine.words_loaded(program), words.shape[1])
            machine.run(program, words[:WATCHED_PASSES], partial(_values, bins))


def _instructions(bins: Bins, fields: dict[str, Array]) -> None:
    codes = fields["operation"]
    operands = np.array([Code(code).operands for code in codes.tolist()], int)
    for code in Code:
        bins.flag(f"operation.{code.name}", codes == code)
    for code, format in itertools.product((Code.LOAD, Code.STORE, Code.WIDEN, Code.NARROW), Format):
        bins.flag(
            f"format.{code.name}.{format.label}", (codes == code) & (fields["format"] == format)
        )
    writes = (codes <= Code.LOAD) & (fields["target"] != NO_REGISTER)
    bins.point("register.target", fields["target"][codes <= Code.LOAD], range(16))
    for position, name in enumerate("abc"):
        reads = operands > position
        bins.point(f"register.{name}", fields[name][reads], range(16))
        for gap in (1, 2, 3, 4):
            depends = writes[:-gap] & reads[gap:] & (fields[name][gap:] == fields["target"][:-gap])
            bins.flag(f"dependence.{name}.{gap}", depends)
    repeats = fields["immediate"][codes == Code.LOOP] % 2**16
    bins.point("program.loop_bits", np.frexp(repeats)[1], (0, 1, 2, 10, 16))


@quietly
def _values(bins: Bins, code: Code, format: Format, operands: list[Array], result: Array) -> None:
    if code is Code.LOAD:
        if format in NARROW_FLOATS:
            _classes(bins, f"value.load.{format.label}", _real(result), format)
        return
    if code in EXACTLY:
        exact = EXACTLY[code](*map(_real, operands))
        _rounding(bins, f"value.{code.name.lower()}", exact, _real(result), Format.FP32)
    elif code is Code.ROUND:
        bins.by_sign("value.round.tie", _real(operands[0]) % 1 == 0.5, _real(operands[0]))
    elif code in (Code.STORE, Code.FINISH, Code.NARROW):
        name, exact = f"value.store.{format.label}", _real(operands[0])
        if format in NARROW_FLOATS:
            _rounding(bins, name, exact, _real(lanes.widen(result, format)), format)
        elif limit := INTEGERS.get(format):
            bins.by_sign(f"{name}.tie", (exact % 1 == 0.5) & (np.abs(exact) < limit - 1), exact)
            bins.by_sign(f"{name}.saturates", np.abs(exact) > limit, exact)


def _real(bits: Array) -> Array:
    return bits.view(np.float32).astype(np.float64)


def _rounding(bins: Bins, name: str, exact: Array, result: Array, format: Format) -> None:
    _classes(bins, name, result, format)
    tie = 2 * np.abs(result - exact) == ulp(exact, format.dtype)
    bins.by_sign(f"{name}.tie", tie, np.abs(result) - np.abs(exact))
    bins.by_sign(f"{name}.overflow", np.isfinite(exact) & ~np.isfinite(result), exact)


def _classes(bins: Bins, name: str, x: Array, format: Format) -> None:
    limits = ml_dtypes.finfo(format.dtype)
    bins.by_sign(f"{name}.zero", x == 0, np.copysign(1, x))
    bins.by_sign(f"{name}.subnormal", np.abs(x) < float(limits.smallest_normal), x)
    bins.flag(f"{name}.largest", np.abs(x) == float(limits.max))
    bins.flag(f"{name}.nan", np.isnan(x))
