"""Fits a bench's operations and fields to a user's design, which may do less than our block."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from npu_dv.kit.bench.case import Operation, with_members
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.stream import Beats
from npu_dv.operators import slicing
from npu_dv.operators.block_operators import RequantAfterFault, TileSums
from npu_dv.operators.draw import poison
from npu_models import Clamp, Requant
from npu_models.numerics.arrays import INT8, Array
from npu_models.reference.profile import beyond_profile_1

Fields: TypeAlias = dict[str, Any]

# What a design that lacks a field is taken to assume
ASSUMED = {
    "act_min": INT8[0],
    "act_max": INT8[1],
    **dict.fromkeys(("zero_point", "input_zero_point", "weight_zero_point"), 0),
    **dict.fromkeys(("a_zero_point", "b_zero_point"), 0),
    **dict.fromkeys(("fault", "padding", "average", "operation", "single_round"), 0),
}
# Where a description gives no range: an eltwise block only adds and clamps
USUAL_RANGES = {("eltwise", "operation"): (0, 1)}
# Other ways to send a shift s: as a number minus s
SHIFT_FORMS = {"right_shift": 0, "total_shift": 31}


class Adapter:
    def __init__(self, design: Design, ours: Design, packets_matter: bool) -> None:
        _check_fields(design, ours, packets_matter)
        self.design = design
        self._slots = design.input.slots
        self._lanes = design.output.slots["result"].count
        self._lacks = [name for name in ours.input.slots if name not in self._slots]
        self._whole_beats = "lanes" not in self._slots and not design.input.keep
        self._reports_faults = "fault" in design.output.slots
        self._rows = self._slots["x"].count // self._lanes if "rows" in self._lacks else None

    def _range(self, name: str) -> tuple[int, int]:
        """The values that the design takes for one of our fields."""
        form = next((f for f in SHIFT_FORMS if name == "shift" and f in self._slots), name)
        field = self._slots[form].field
        usual = USUAL_RANGES.get((self.design.block, form), (field.lowest, field.highest))
        lowest, highest = self.design.ranges.get(form, usual)
        lowest, highest = max(lowest, field.lowest), min(highest, field.highest)
        if form in SHIFT_FORMS:
            return SHIFT_FORMS[form] - highest, SHIFT_FORMS[form] - lowest
        return lowest, highest

    def fit(self, operation: Operation) -> Iterator[Operation]:
        """As much of an operation as can be kept. `supports` has the last word."""
        changes: dict[str, Any] = {name: 0 for name in self._lacks if name.endswith("zero_point")}
        if {"a_zero_point", "b_zero_point"} & set(self._lacks):
            changes["zero_points"] = (0, 0)
        changes["rounding"] = self.design.rounding
        if {"act_min", "act_max"} & set(self._lacks):
            changes["activation"] = INT8
        if self.design.profile == 1 and isinstance(operation.operator, TileSums):
            changes |= {
                "weights": np.maximum(operation.operator.weights, -127),
                "weight_zero_point": 0,
            }
        operation = replace(operation, operator=with_members(operation.operator, changes))
        is_requant = isinstance(operation.operator, Requant)
        for part in self._fit_requant(operation) if is_requant else [operation]:
            lengths = slicing.axes(part)
            if self._whole_beats:
                part = _repeated(part, slicing.CHANNEL, lengths[slicing.CHANNEL], self._lanes)
            yield _repeated(part, "0", lengths["0"], self._rows) if self._rows else part

    def _fit_requant(self, operation: Operation) -> Iterator[Operation]:
        requant, (acc, *faults) = operation.operator, operation.inputs
        if isinstance(requant, RequantAfterFault) and not self._reports_faults:
            return
        acc = acc.clip(*self._range("acc"))
        if not self._reports_faults:
            acc = np.where(requant.trace(acc)["fault"], 0, acc)
        usable = _within(requant.shift, self._range("shift"))
        usable &= _within(requant.multiplier, self._range("multiplier"))
        channels = np.flatnonzero(np.broadcast_to(usable, acc.shape[-1:]))
        operation = Operation(requant, (acc, *faults))
        scales = [
            self._slots[n].count for n in ("multiplier", "shift", *SHIFT_FORMS) if n in self._slots
        ]
        if min(scales) == self._lanes or requant.multiplier.size == 1:
            if channels.size:
                yield slicing.take(operation, slicing.CHANNEL, channels)
            return
        # One scale to a beat: each channel becomes an operation whose values fill the lanes.
        for channel in channels:
            alone = slicing.take(operation, slicing.CHANNEL, np.array([channel]))
            yield replace(alone, inputs=tuple(x.reshape(1, -1) for x in alone.inputs))

    def supports(self, operation: Operation, fields: Fields) -> bool:
        operator, inputs = operation.operator, operation.inputs
        live = np.arange(self._lanes) < fields.get("lanes", self._lanes)
        if self._whole_beats and not live.all():
            return False
        if self._rows and np.any(fields["rows"] != self._rows):
            return False
        if not self._reports_faults and operator.trace(*inputs)["fault"].any():
            return False
        if self.design.profile == 1 and _beyond_profile(operation):
            return False
        for name, value in fields.items():
            if name in ("lanes", "rows", "last") or (
                isinstance(operator, Clamp) and name not in _CLAMP
            ):
                continue
            used = value[live] if np.shape(value) == live.shape else value
            absent = name in self._lacks and name != "shift"
            if not _within(used, (ASSUMED[name],) * 2 if absent else self._range(name)).all():
                return False
        return True

    def pack(self, fields: Fields) -> Beats:
        stream, lanes = self.design.input, fields.get("lanes", self._lanes)
        live, values = np.arange(self._lanes) < lanes, {}
        for name, slot in self._slots.items():
            value = SHIFT_FORMS[name] - fields["shift"] if name in SHIFT_FORMS else fields[name]
            if np.shape(value) == live.shape:
                dead = poison(slot.field, live.shape)
                value = np.where(live, value, dead)[..., : slot.count]
            # `supports` has passed all that matters; this brings the rest within the field.
            values[name] = np.clip(value, slot.field.lowest, slot.field.highest)
        beats = stream.pack(values, fields.get("last"))
        keep = np.broadcast_to(stream.data.lane_of_byte < lanes, beats.keep.shape)
        return replace(beats, keep=keep)


_CLAMP = ("a", "act_min", "act_max", "operation")


def _within(values: Array, limits: tuple[int, ...]) -> Array:
    return (np.asarray(values) >= limits[0]) & (np.asarray(values) <= limits[1])


def _repeated(operation: Operation, axis: str, length: int, multiple: int) -> Operation:
    indices = np.arange(-(-length // multiple) * multiple) % length
    return slicing.take(operation, axis, indices)


def _beyond_profile(operation: Operation) -> bool:
    if (
        operation.operator.name.endswith("POOL_2D")
        and operation.operator.trace(*operation.inputs)["fault"].any()
    ):
        return True
    return bool(beyond_profile_1(operation.operator, *(x.shape for x in operation.inputs)))


def _check_fields(design: Design, ours: Design, packets_matter: bool) -> None:
    given, known = design.input.slots, list(ours.input.slots)
    forms = list(SHIFT_FORMS) if design.block == "requant" else []
    for stream, names in ((design.input, known + forms), (design.output, list(ours.output.slots))):
        if unknown := [name for name in stream.slots if name not in names]:
            raise UsageError(
                f"{stream.prefix} has a field {unknown[0]}, which the {design.block} bench does "
                f"not know; use {', '.join(names)}, or `reserved` for bits to send as zero"
            )
    optional = {*ASSUMED, "lanes", "rows", *(["shift"] if given.keys() & forms else [])}
    missing = [name for name in known if name not in given and name not in optional]
    result = design.output.data.slots.get("result")
    if missing or result is None:
        raise UsageError(f"the streams lack the field {', '.join(missing or ['result'])}; add it")
    wanted = ours.output.slots["result"]
    if not result.field.signed or result.field.bits < wanted.field.bits:
        raise UsageError(f"result must be signed, with at least {wanted.field.bits} bits")
    if unknown := [name for name in design.ranges if name not in given]:
        raise UsageError(f"ranges names {unknown[0]}, which is no field of the input; remove it")
    if not design.input.last and (packets_matter or design.output.last):
        raise UsageError(
            f"{design.input.prefix} needs tlast, or no packet could end; set last=True"
        )

    lanes = result.count
    for name, slot in (*given.items(), *design.output.slots.items()):
        theirs = (ours.input.slots | ours.output.slots).get(name)
        if design.block == "mac_array" and name == "x":
            fits = slot.count % lanes == 0
        elif theirs and theirs.count > 1 and name not in ("multiplier", "shift"):
            fits = slot.count == lanes
        else:
            fits = slot.count in (1, lanes) and (lanes == 1 or wanted.count > 1)
        if not fits:
            raise UsageError(
                f"{name} has {slot.count} lanes and result has {lanes}; make them agree"
            )
