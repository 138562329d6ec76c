"""What the wrong values of a tensor have in common, and a map of where they are."""

from collections.abc import Iterator

import numpy as np

from npu_dv.kit.check.comparison import Comparison
from npu_models.numerics.arrays import Array

MAP_ROWS, MAP_COLUMNS = 12, 64
# A pattern is told only if chance would put all the errors in it less often than this.
COINCIDENCE = 0.05


def common_traits(comparison: Comparison) -> list[str]:
    wrong, live = comparison.wrong_lanes, comparison.places >= 0
    count = int(wrong.sum())
    traits = [
        told
        for told, region in _regions(comparison)
        if (inside := np.broadcast_to(region, wrong.shape))[wrong].all()
        and inside[live].mean() ** max(1, count - 1) < COINCIDENCE
        and count > 1
    ]
    if (
        not comparison.faults[wrong].any()
        and not comparison.expected.rule
        and comparison.expected.care is None
    ):
        errors = (comparison.lanes - comparison.expected.values.ravel()[comparison.places])[wrong]
        if count > 1 and (errors == errors[0]).all():
            traits.insert(0, f"off by {errors[0]:+d}")
        elif count > 1 and (np.abs(errors) == 1).all():
            traits.insert(0, "off by one, either way")
    return traits


def _regions(comparison: Comparison) -> Iterator[tuple[str, Array]]:
    """Sets of [beat, lane] to which the first wrong value belongs."""
    shape, beats = comparison.expected.values.shape, comparison.beats
    beat, lane, first = comparison.first_wrong
    index = np.unravel_index(np.maximum(comparison.places, 0), shape)
    yield f"in lane {lane}", np.arange(comparison.lanes.shape[1]) == lane
    yield f"in output beat {comparison.first_beat + beat}", np.arange(len(beats))[:, None] == beat
    names = {1: ["channel"], 2: ["row", "channel"]}.get(len(shape), ["row", "column", "channel"])
    names = (
        [each for each in comparison.expected.axes if each != "lane"]
        if comparison.expected.axes
        else names
    )
    for axis, name in enumerate(names, start=0 if comparison.expected.axes else -len(names)):
        place = {shape[axis] - 1: f"the last {name}", 0: f"the first {name}"}
        yield f"in {place.get(first[axis], f'{name} {first[axis]}')}", index[axis] == first[axis]
    after_stall = beats.held | np.append(False, beats.held[:-1])
    yield "in a beat that was stalled, or right after one", after_stall[:, None]


def mismatch_map(comparison: Comparison) -> list[str]:
    """An image is drawn by pixel, and anything else by row and channel."""
    wrong = comparison.tensor(comparison.wrong_lanes)
    came = comparison.tensor(comparison.places >= 0)
    by_pixel = wrong.ndim >= 3 and wrong[..., 0].size > 1 and wrong.shape[-2] > 1
    if by_pixel:
        wrong, came = wrong.max(axis=-1), came.max(axis=-1)
    wrong, came = (grid.reshape(-1, grid.shape[-1]) for grid in (wrong, came))
    if wrong.size == 1:
        return []
    tall, wide = -(-wrong.shape[0] // MAP_ROWS), -(-wrong.shape[1] // MAP_COLUMNS)
    rows, columns = range(0, wrong.shape[0], tall), range(0, wrong.shape[1], wide)
    cells = came + 2 * wrong
    cells = np.maximum.reduceat(np.maximum.reduceat(cells, rows, axis=0), columns, axis=1)
    scale = f", {tall} x {wide} to a mark" if tall * wide > 1 else ""
    across = f"rows by {'columns' if by_pixel else 'channels'}"
    if axes := comparison.expected.axes[: -1 if by_pixel else None]:
        across = " by ".join(f"{name}s" for name in dict.fromkeys((axes[0], axes[-1])))
    title = f"map, X where wrong ({across}{scale}):"
    return [
        title,
        *(f"{row:6} {''.join(' .XX'[c] for c in cells[n])}" for n, row in enumerate(rows)),
    ]
