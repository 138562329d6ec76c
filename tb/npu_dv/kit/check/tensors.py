"""Scores a tensor that a driver read back, where no stream says how it came."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from npu_dv.kit.check.comparison import Comparison, Expected, Origin
from npu_dv.kit.check.explain import wrong_values
from npu_dv.kit.check.rules import Exact, Rule, Within
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.stream import Beats
from npu_models.numerics.arrays import Array


class Scored(NamedTuple):
    compared: int
    wrong: int = 0
    failure: Failure | None = None


def compare_tensors(
    name: str,
    actual: Array,
    expected: Any,
    cycles: Array,
    address_of: Callable[[int], int] | None,
    origin: Origin | None = None,
    layer: int | None = None,
    rule: Rule | None = None,
) -> Scored:
    """`expected` is a masked array of the same shape. Raises ValueError if the types disagree."""
    values, hidden = np.ma.getdata(expected), np.ma.getmaskarray(expected).ravel()
    count = hidden.size - int(hidden.sum())
    if not count:
        return Scored(0)
    is_float = _is_float(name, actual)
    if rule and (not isinstance(rule, Rule) or isinstance(rule, Within) == is_float):
        raise ValueError(
            f"{name} has the rule {rule!r}; use Within for integers, and Exact, Ulps, Tolerance "
            "or Pearson for floats"
        )
    if is_float:
        values, rule = values.astype(actual.dtype), rule or Exact()
        actual = np.array(actual).view(f"u{actual.itemsize}")
    elif _is_float(name, values) and not rule:
        raise ValueError(
            f"the reference gives {values.dtype} for {name}, which is compared exactly; round it "
            "and use .astype(int), or give it the rule Within(1)"
        )
    elif not rule and not np.any((actual != values).ravel() & ~hidden):
        return Scored(count)
    exact = object if any(each.dtype in (object, np.uint64) for each in (actual, values)) else int
    values = np.atleast_1d(values.astype(values.dtype if is_float else float if rule else exact))
    places, no = np.where(hidden, -1, np.arange(hidden.size))[:, None], np.zeros(hidden.size, bool)
    when = np.broadcast_to(cycles, actual.shape).ravel()
    beats = replace(Beats.to_send(np.zeros((hidden.size, 0), np.uint8), no), cycle=when)
    lanes = actual.reshape(-1, 1).astype(actual.dtype if is_float else exact)
    wanted = Expected(name, values, places, no, None, origin, layer, rule=rule)
    comparison = Comparison(wanted, beats, 0, lanes, no[:, None], no, no)
    if not (wrong := int(comparison.wrong_lanes.sum())):
        return Scored(count)
    position, _, _ = comparison.first_wrong
    where = f"read back at cycle {when[position]}"
    if address_of:
        where = f"address {address_of(position):#x}, written at cycle {when[position]}"
    return Scored(count, wrong, wrong_values(comparison, (), where, int(when[position])))


def _is_float(name: str, values: Array) -> bool:
    if values.dtype.kind == "f" or values.dtype.type.__module__ == "ml_dtypes":
        return True
    if values.dtype.kind in "biu" or all(isinstance(n, int | np.integer) for n in values.flat):
        return False
    raise ValueError(f"{name} is {values.dtype}; give numbers")
