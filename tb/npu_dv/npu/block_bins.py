"""What is covered at each block's ports. Fields are [beat, lane], read back from the beats."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from npu_dv.kit.check.bins import Bins
from npu_dv.operators.eltwise import Eltwise
from npu_dv.operators.reduce import Reduce
from npu_models import NpuConfig
from npu_models.compiler.packets import LONGEST_SOFTMAX
from npu_models.numerics.arrays import INT8, SHIFTS, Array
from npu_models.numerics.fixed_point import DOUBLE, rshift, scale_steps
from npu_models.reference.softmax import exponentials

Fields: TypeAlias = Mapping[str, Array]


def _word_results(bins: Bins, settings: Fields, got: Fields, lanes: int) -> Array:
    """For blocks that give a word for each row of `settings`. Returns which are off the rails."""
    live, result = np.arange(lanes) < settings["lanes"], got["result"]
    good = live & (got["fault"] == 0)
    lowest, highest = (np.broadcast_to(settings[n], live.shape) for n in ("act_min", "act_max"))
    bins.results(result[good], lowest[good], highest[good])
    bins.flag("rail.act_min", good & (result == lowest) & (lowest > INT8[0]))
    bins.flag("rail.act_max", good & (result == highest) & (highest < INT8[1]))
    bins.point("lanes", settings["lanes"], range(1, lanes + 1))
    return good & (result > lowest) & (result < highest)


def _packet_starts(last: Array) -> Array:
    return np.flatnonzero(np.append(True, last)[:-1])


def requant(bins: Bins, sent: Fields, got: Fields, config: NpuConfig) -> None:
    in_sight = _word_results(bins, sent, got, config.lanes)
    acc, multiplier, shift = (sent[name][in_sight] for name in ("acc", "multiplier", "shift"))
    product, _, _ = scale_steps(acc, multiplier, shift)
    whole, right = (acc << np.maximum(shift, 0)) * multiplier, np.maximum(-shift, 0)
    single = np.broadcast_to(sent["single_round"], in_sight.shape)[in_sight] == 1
    bins.by_sign("tie.high_product", (whole % 2**31 == 2**30) & (right == 0), acc)
    bins.by_sign("tie.shift", ~single & (2 * (product % (1 << right)) == 1 << right), product)
    twice, once = (scale_steps(acc, multiplier, shift, rule)[1] for rule in (DOUBLE, "single"))
    bins.by_sign("single_rounding.differs", single & (once != twice), acc)
    bins.point("shift", shift, range(SHIFTS[0], SHIFTS[1] + 1))
    bins.point("zero_point", sent["zero_point"][in_sight.any(axis=1)], INT8)
    bins.by_sign("fault.left_shift", got["fault"] > sent["fault"], sent["acc"])
    bins.flag("fault.handed_in", got["fault"] & sent["fault"])


def mac_array(bins: Bins, sent: Fields, got: Fields, config: NpuConfig) -> None:
    starts = _packet_starts(sent["last"])
    rows, lanes = sent["rows"][starts, 0], sent["lanes"][starts, 0]
    for count in range(1, config.rows + 1):
        bins.point(f"tile.{count}", lanes[rows == count], range(1, config.lanes + 1))
    terms = np.diff(starts, append=len(sent["last"]))
    bins.flag("terms.one", terms == 1)
    bins.flag("terms.fewer_than_rows", terms < rows)
    bins.flag("terms.as_many_as_rows", terms == rows)
    bins.flag("terms.over_500", terms > 500)
    for zero_point in INT8:
        chosen = sent["input_zero_point"] == zero_point
        bins.point(f"zero_points.{zero_point}", sent["weight_zero_point"][chosen], INT8)
    live = np.arange(config.lanes) < sent["lanes"]
    bins.point("source_lane", sent["source_lane"][live], range(config.lanes))
    # A sum that faulted has usually wrapped, so its sign tells which end it left by.
    bins.by_sign("fault.partial_sum", got["fault"] != 0, -got["result"])


def pool(bins: Bins, sent: Fields, got: Fields, config: NpuConfig) -> None:
    starts, counted = _packet_starts(sent["last"]), 1 - sent["padding"]
    windows = {name: values[starts] for name, values in sent.items()}
    in_sight = _word_results(bins, windows, got, config.lanes)
    taps, total, padding = (
        np.add.reduceat(x, starts) for x in (counted, counted * sent["x"], sent["padding"])
    )
    for name, average in (("max", 0), ("average", 1)):
        bins.flag(f"window.{name}.whole", (windows["average"] == average) & (padding == 0))
        bins.flag(f"window.{name}.padded", (windows["average"] == average) & (padding * taps > 0))
    averaged = in_sight & (windows["average"] == 1)
    bins.by_sign("tie.average", averaged & (2 * (total % np.maximum(taps, 1)) == taps), total)
    bins.point("tap_bits", np.frexp(taps[windows["average"] == 1])[1], range(1, 17))
    bins.flag("fault.empty_window", got["fault"])


def eltwise(bins: Bins, sent: Fields, got: Fields, config: NpuConfig) -> None:
    in_sight = _word_results(bins, sent, got, config.lanes).any(axis=1, keepdims=True)
    adds, faulted = sent["operation"] == 0, got["fault"] != 0
    bins.flag("operation.add", in_sight & adds)
    for code in list(Eltwise)[1:]:
        mine = sent["operation"] == code
        bins.flag(f"operation.{code.name.lower()}", in_sight & mine)
        if code not in (Eltwise.CLAMP, Eltwise.MAXIMUM, Eltwise.MINIMUM):
            bins.flag(f"fault.in_{code.name.lower()}", faulted & mine)
    side = np.sign(sent["a"] - sent["a_zero_point"])
    bins.point("prelu_side", side[(sent["operation"] == Eltwise.PRELU)[:, 0]], (-1, 0, 1))
    faulted &= adds
    scaled, blamed = np.zeros_like(sent["a"]), np.zeros_like(faulted)
    for name in "ab":
        bins.point(f"{name}_shift", sent[f"{name}_shift"][in_sight & adds], range(-31, 4))
        bins.point(f"{name}_zero_point", sent[f"{name}_zero_point"][in_sight & adds], INT8)
        centred = (sent[name] - sent[f"{name}_zero_point"]) << 20
        _, term, fault = scale_steps(centred, sent[f"{name}_multiplier"], sent[f"{name}_shift"])
        bins.flag(f"fault.{name}", faulted & fault)
        scaled, blamed = scaled + term, blamed | fault
    too_large = np.abs(scaled) > 2**31
    bins.by_sign("fault.sum", faulted & ~blamed & too_large, scaled)
    bins.flag("fault.requant", faulted & ~blamed & ~too_large)
    bins.point("zero_point", sent["zero_point"][in_sight & adds], INT8)


def softmax(bins: Bins, sent: Fields, got: Fields, config: NpuConfig) -> None:
    starts, x, shift = _packet_starts(sent["last"]), sent["x"][:, 0], sent["shift"][:, 0]
    lengths = np.diff(starts, append=len(x))
    distance = np.maximum.reduceat(x, starts).repeat(lengths) - x
    beyond = distance - (31 << 26 >> shift)
    bins.point("from_diff_min", beyond[distance > 0], (-1, 0, 1))
    bins.point("shift", shift[starts], range(1, 32))
    bins.point("length", lengths, (1, 2, LONGEST_SOFTMAX - 1, LONGEST_SOFTMAX))
    # Rows repeat their settings and distances, and each distinct one needs only one exponential.
    keys, which = np.unique(
        sent["multiplier"][:, 0] << 16 | shift << 8 | distance, return_inverse=True
    )
    terms = rshift(exponentials(keys & 255, keys >> 16, keys >> 8 & 255), 12)[which]
    bins.point("sum_bits", np.frexp(np.add.reduceat(terms, starts))[1], range(20, 33))
    bins.point("rail", got["result"][got["fault"] == 0], INT8)
    bins.flag("fault.sum", got["fault"])


def lookup(bins: Bins, sent: Fields, got: Fields, config: NpuConfig) -> None:
    is_entry = sent["is_entry"][:, 0] == 1
    lanes, x = sent["lanes"][~is_entry], sent["x"][~is_entry]
    live = np.arange(config.lanes) < lanes
    bins.results(got["result"][live])
    bins.point("lanes", lanes, range(1, config.lanes + 1))
    bins.point("entry", x[live], range(INT8[0], INT8[1] + 1))
    bins.flag("turn.write_then_read", is_entry[:-1] & ~is_entry[1:])
    bins.flag("turn.read_then_write", ~is_entry[:-1] & is_entry[1:])


def reduce(bins: Bins, sent: Fields, got: Fields, config: NpuConfig) -> None:
    starts = _packet_starts(sent["last"])
    packets = {name: values[starts] for name, values in sent.items()}
    live, beats = np.arange(config.lanes) < packets["lanes"], np.diff(starts, append=len(sent["x"]))
    operation, good = packets["operation"], live & (got["fault"] == 0)
    bins.results(got["result"][good])
    bins.point("lanes", packets["lanes"], range(1, config.lanes + 1))
    for code in Reduce:
        bins.flag(
            f"operation.{code.name.lower()}", good & (operation == code) & (got["result"] != 0)
        )
    bins.point("beat_bits", np.frexp(beats)[1], (*range(1, 10), 16))
    for name in ("input_zero_point", "zero_point"):
        bins.point(name, packets[name][operation == Reduce.SUM], INT8)
    largest = np.maximum.reduceat(sent["x"], starts).repeat(beats, axis=0)
    repeated = np.add.reduceat((sent["x"] == largest).astype(int), starts) > 1
    bins.flag("equal_maxima", live & repeated & (operation == Reduce.ARG_MAX_LOW))
    bins.flag("fault.left_shift", got["fault"])


def copy(bins: Bins, sent: Fields, got: Fields, config: NpuConfig) -> None:
    running = sent["repeats"] > 0
    bins.point("depth", running.sum(axis=1), range(running.shape[1] + 1))
    for loop in range(running.shape[1]):
        bins.flag(f"loop.{loop}.long", sent["repeats"][:, loop] >= 2**13)
        for side in ("source", "target"):
            bins.by_sign(f"loop.{loop}.{side}", running[:, loop], sent[f"{side}_jump"][:, loop])
    bins.flag("longest_loop", sent["repeats"] == 2**16 - 1)
