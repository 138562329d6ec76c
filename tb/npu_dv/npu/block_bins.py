"""Bins that several blocks share. Fields are [beat, lane], read back from the beats."""

import numpy as np

from npu_dv.kit.check.bins import Bins
from npu_dv.operators.operation import Fields
from npu_models.numerics.arrays import INT8, Array


def word_results(bins: Bins, settings: Fields, got: Fields, lanes: int) -> Array:
    """For blocks that give a word for each row of `settings`. Returns which are off the rails."""
    live, result = np.arange(lanes) < settings["lanes"], got["result"]
    good = live & (got["fault"] == 0)
    lowest, highest = (np.broadcast_to(settings[n], live.shape) for n in ("act_min", "act_max"))
    bins.results(result[good], lowest[good], highest[good])
    bins.flag("rail.act_min", good & (result == lowest) & (lowest > INT8[0]))
    bins.flag("rail.act_max", good & (result == highest) & (highest < INT8[1]))
    bins.point("lanes", settings["lanes"], range(1, lanes + 1))
    return good & (result > lowest) & (result < highest)


def packet_starts(last: Array) -> Array:
    return np.flatnonzero(np.append(True, last)[:-1])
