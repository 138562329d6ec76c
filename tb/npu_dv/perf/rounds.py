"""A comparison's sides take turns, as a machine's speed drifts. Each round gives one figure."""

import statistics
from collections.abc import Iterable

ROUNDS = 7
Figures = dict[str, object]


def median_of(name: str, values: Iterable[float]) -> Figures:
    rounded = [float(f"{value:.3g}") for value in values]
    return {name: statistics.median(rounded), f"{name}_spread": [min(rounded), max(rounded)]}


def worst_of(name: str, kind: str, cases: dict[str, list[float]], *, highest: bool) -> Figures:
    """The figure of the case that does worst, and beside it every case's."""
    medians = {case: float(f"{statistics.median(values):.3g}") for case, values in cases.items()}
    worst = (max if highest else min)(medians, key=medians.__getitem__)
    return median_of(name, cases[worst]) | {f"{name}_by_{kind}": medians}
