"""Holds the solver's conversions for the formats that its theory lacks to ml_dtypes' own.

All 2^32 floats go through the real cast, which gives runs of equal results. The solver's formula
is shown never to fall as its input grows, so if it is right at both ends of each run it is right.
"""

import time

import ml_dtypes
import numpy as np

from npu_dv.kit.core.paths import write_text
from npu_dv.kit.logic.deciding import NOT_PROVED, PROVED, REFUTED, Verdict, decide
from npu_dv.kit.logic.evaluation import Values, evaluate
from npu_dv.kit.logic.float_formats import FLOAT32, FloatFormat
from npu_dv.kit.logic.float_kinds import narrowed_by_bits, widened_by_bits
from npu_dv.kit.logic.terms import Term, eq, le, variable
from npu_dv.kit.logic.walking import digest
from npu_dv.kit.sim import cache
from npu_models.numerics.arrays import Array
from npu_models.numerics.floats import quietly

EVERY_FLOAT32 = range(1 << 32)
_CHUNK = 1 << 16


@quietly
def _compared(x: Term, formula: Term, at: Array, source: FloatFormat, to: FloatFormat) -> Verdict:
    real, ours = to.patterns(source.numbers(at)), evaluate([formula], {x: at})[0]
    wrong = (real != ours) & ~(np.isnan(to.numbers(real)) & np.isnan(to.numbers(ours)))
    return Verdict(REFUTED, Values({x: int(at[wrong][0])})) if wrong.any() else Verdict(PROVED)


def widening_verdict(source: FloatFormat) -> Verdict:
    x = variable(f"{source}", 0, (1 << source.bits) - 1)
    return _compared(x, widened_by_bits(x, source), np.arange(x.hi + 1), source, FLOAT32)


@quietly
def _ends_of_runs(target: FloatFormat, patterns: range, deadline: float) -> Array | None:
    """A run also ends with each chunk, and so never spans both signs."""
    ends, offsets = [], np.arange(_CHUNK, dtype=np.uint32)
    for start in patterns[::_CHUNK]:
        if time.process_time() > deadline:
            return None
        inputs = (offsets + np.uint32(start)).view(np.float32)
        results = inputs.astype(target.dtype).view(f"u{target.dtype.itemsize}")
        steps = np.flatnonzero(results[1:] != results[:-1]) + start
        ends += [steps, steps + 1, np.array([start, start + _CHUNK - 1])]
    return np.concatenate(ends)


def narrowing_verdict(
    target: FloatFormat, deadline: float, patterns: range = EVERY_FLOAT32
) -> Verdict:
    """`patterns` are whole chunks. It depends on no RTL, so a proof is kept for each ml_dtypes."""
    x = variable("float32", 0, (1 << 32) - 1)
    formula = narrowed_by_bits(x, target)
    name = f"{target}-{ml_dtypes.__version__}-{patterns.start}-{patterns.stop}-{digest(formula)}"
    if (kept := cache.entry("proofs", "casts") / name).exists():
        return Verdict(PROVED)
    same_sign = eq(x >> 31, x + 1 >> 31)
    rises = le(formula, narrowed_by_bits(x + 1 & x.hi, target))
    if (verdict := decide(same_sign, rises, deadline - time.process_time())).result != PROVED:
        return verdict
    if (ends := _ends_of_runs(target, patterns, deadline)) is None:
        return Verdict(NOT_PROVED, how=("time ran out",))
    if (verdict := _compared(x, formula, ends, FLOAT32, target)).result == PROVED:
        _lease = cache.Lease(kept.parent)  # so that it is not cleared away meanwhile
        write_text(kept, "")
    return verdict
