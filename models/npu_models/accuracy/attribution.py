"""Which rounding causes how much of a row operation's distance from the ideal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from npu_models.accuracy import rows
from npu_models.accuracy.reduce_program import checked_rows
from npu_models.numerics import metrics
from npu_models.numerics.arrays import Array
from npu_models.numerics.errors import ParameterError
from npu_models.numerics.floats import EXACT, Format, format_named

ARITHMETIC = "float32 arithmetic"


@dataclass(frozen=True)
class Cause:
    """Errors are root mean squares of the difference from the ideal."""

    rounding: str
    alone: float
    without: float | None  # with every rounding but this one
    share: float  # of the sum of each rounding's squared error alone


@dataclass(frozen=True)
class Attribution:
    error: float
    pearson: float
    max_abs_diff: float
    causes: list[Cause]  # the largest first


def attribute(
    name: str, format_name: str, x: Array, gain: Array, bias: Array, eps: float
) -> Attribution:
    chosen, program = (
        format_named(format_name),
        rows.program_for(name, checked_rows(x).shape[-1], eps),
    )
    ideal, stored = rows.ideal(name, x, gain, bias, eps), dict[str, None]()

    def run(rounds: Callable[[str], bool]) -> Array:
        def format_of(value: str) -> Format:
            stored[value] = None
            return chosen if rounds(value) else EXACT

        return program.run(format_of, x, gain, bias)

    def error(result: Array) -> float:
        if (first := metrics.census(ideal, result).first) is not None:
            raise ParameterError(f"row {first // x.shape[-1]} gives an infinity or NaN")
        return float(np.sqrt(np.mean(np.square(result.astype(np.float64) - ideal))))

    result, unrounded = run(lambda _: True), run(lambda _: False)
    # Each rounding is measured from the unrounded program, so that float32's own error counts once.
    alone = {
        value: float(np.sqrt(np.mean(np.square(run(value.__eq__).astype(np.float64) - unrounded))))
        for value in list(stored)
    }
    without: dict[str, float] = {value: error(run(value.__ne__)) for value in alone}
    alone[ARITHMETIC] = error(unrounded)
    total = sum(each**2 for each in alone.values()) or 1
    causes = [
        Cause(value, size, without.get(value), size**2 / total) for value, size in alone.items()
    ]
    return Attribution(
        error(result),
        metrics.pearson(ideal, result),
        metrics.max_abs_diff(ideal, result),
        sorted(causes, key=lambda cause: -cause.alone),
    )
