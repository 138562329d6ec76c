"""The bins that every field gets, and the call of a user's own `cover`."""

from collections.abc import Callable, Sequence

import numpy as np

from npu_dv.kit.bench.field_values import extremes_of
from npu_dv.kit.bench.transaction import Transaction
from npu_dv.kit.bench.user_code import call
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.check.comparison import Expected
from npu_dv.kit.ports.wiring import Wiring

FEW = 16  # a field with no more values has a bin for each


def sample_fields(
    bins: Bins,
    operation: Transaction,
    outputs: Sequence[Expected],
    wiring: Wiring,
    cover: Callable[..., None] | None,
) -> None:
    for name, operand in wiring.operands.items():
        values, span = operation.values[name], operand.highest - operand.lowest
        if operand.kind == "mask":
            bins.flag(f"{name}.whole", values.all())
            if operand.count > 1:
                bins.flag(f"{name}.ragged", not values.all())
        elif operand.float_type or (span >= FEW and not 0 < len(operand.choices) <= FEW):
            for end, value in zip(("lowest", "highest"), extremes_of(operand), strict=True):
                bins.flag(f"{name}.{end}", values == value)
        else:
            bins.point(name, values, operand.choices or range(operand.lowest, operand.highest + 1))
    if cover:
        offered, given = operation.arguments(wiring), {each.field: each.values for each in outputs}
        for name, operand in wiring.results.items():
            values = given.get(name, np.zeros((0, *operand.lanes), int))
            offered[f"out_{name}" if name in offered else name] = (
                values != 0 if operand.kind == "mask" else values
            )
        call(cover, "cover", offered, bins)
