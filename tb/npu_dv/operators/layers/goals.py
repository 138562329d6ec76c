"""What a regression of layers must reach: the ends of each limit, ties and rails."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from npu_dv.kit.check.bins import Bins
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.layers.building import RAILS, TIES
from npu_dv.operators.layers.choosing import LONGEST
from npu_dv.operators.layers.limits import AXES, SIZES, WHOLE, ZERO_POINTS, forms_of, properties
from npu_dv.operators.layers.taken import NoLayerError, Taken
from npu_dv.operators.layers.view import LayerView
from npu_dv.operators.operation import Operation
from npu_models.numerics.arrays import INT8, Array

SIDES = {2: ("rows", "columns"), 4: ("top", "bottom", "left", "right")}
FEW = 8  # a list no longer than this has a bin for each value
HALVINGS = 10


@dataclass(frozen=True)
class End:
    """One value of one property, with a layer that has it."""

    name: str
    value: Any  # None in a tuple leaves that axis free
    example: Operation

    @property
    def label(self) -> str:
        if not isinstance(self.value, tuple):
            return f"{self.name}.{self.value}"
        given = [(side, n) for side, n in zip(SIDES[len(self.value)], self.value, strict=True)]
        given = [each for each in given if each[1] is not None]
        if len(given) == 1:
            return f"{self.name}_{given[0][0]}.{given[0][1]}"
        return f"{self.name}.{'x'.join(map(str, self.value))}"

    def is_met_by(self, layer: LayerView, has: Mapping[str, Any] | None = None) -> bool:
        value = (has or properties(layer))[self.name]
        if isinstance(self.value, str):
            return self.value in forms_of(self.name, value, layer)
        if isinstance(self.value, tuple):
            return all(wanted in (None, n) for wanted, n in zip(self.value, value, strict=True))
        return bool(np.any(np.equal(value, self.value)))


class Goals:
    """Of one kind of layer. They are found from a fixed seed, so every run has the same bins.

    Limits depend on each other, so an end is the furthest value for which a layer can be drawn.
    """

    def __init__(self, taken: Taken, name: str) -> None:
        self._taken, self._name, self._draw = taken, name, OperatorDraw(0, name, small=True)
        self.usual = usual = taken.drawn(self._draw, name, {})
        found = (self._ends(*each) for each in properties(taken.view(usual)).items())
        self.ends = list({end.label: end for ends in found for end in ends}.values())
        self.events: dict[str, Operation] = {}
        for style in (TIES, RAILS) * 8:
            if len(self.events) < len(_events(usual)):
                with suppress(NoLayerError):
                    layer = taken.drawn(self._draw, name, {}, style, budget=4000)
                    hit = [event for event, where in _events(layer).items() if where.any()]
                    self.events = dict.fromkeys(hit, layer) | self.events

    def _ends(self, name: str, usual: Any) -> Iterator[End]:
        limits = self._taken.limits[self._name]
        limit, is_size = limits[name], name in SIZES or name in AXES or name == "depth_multiplier"
        stated = name in limits.stated
        forms = limit.forms if len(limit.forms) <= FEW else (limit.forms[0], limit.forms[-1])
        yield from filter(None, (self._end(name, each) for each in forms))
        numbers = limit.between(0, LONGEST) if is_size else limit.numbers
        if not numbers or not (stated or is_size or name in ZERO_POINTS):
            return
        if name == "bias" and limit.ends == WHOLE[name]:
            return
        for axis in range(AXES.get(name, 1)):
            if isinstance(numbers, tuple) and len(numbers) <= FEW:
                yield from filter(None, (self._end(name, _on(name, axis, n)) for n in numbers))
                continue
            known = int(np.ravel(usual)[axis])
            for end in (numbers[0], numbers[-1])[: 1 + (stated or not is_size)]:
                between = limit.between(min(known, end), max(known, end))
                if found := self._furthest(name, axis, between[:: 1 if end >= known else -1]):
                    yield found

    def _furthest(self, name: str, axis: int, outwards: Sequence[int]) -> End | None:
        reached, beyond, best = -1, len(outwards), None
        for step in range(HALVINGS):
            if beyond - reached > 1:
                place = (reached + beyond) // 2 if step else beyond - 1
                end = self._end(name, _on(name, axis, outwards[place]))
                reached, beyond, best = (place, beyond, end) if end else (reached, place, best)
        return best

    def _end(self, name: str, value: Any) -> End | None:
        with suppress(NoLayerError):
            end = End(name, value, self._taken.drawn(self._draw, self._name, {name: value}))
            return end if end.is_met_by(self._taken.view(end.example)) else None
        return None

    def sample(self, bins: Bins, operation: Operation) -> None:
        prefix, layer = self._name.lower(), self._taken.view(operation)
        has, events = properties(layer), _events(operation)
        for end in self.ends:
            bins.flag(f"{prefix}.{end.label}", end.is_met_by(layer, has))
        for event in self.events:
            bins.flag(f"{prefix}.{event}", events.get(event, False))


def _on(name: str, axis: int, value: int) -> Any:
    return tuple(value if n == axis else None for n in range(AXES[name])) if name in AXES else value


def _events(operation: Operation) -> dict[str, Array]:
    """Where each happens in the result."""
    operator = operation.operator
    trace, events = operator.trace(*operation.inputs), dict[str, Array]()
    lowest, highest = getattr(getattr(operator, "requant", operator), "activation", INT8)
    seen = (trace["result"] > lowest) & (trace["result"] < highest)
    if "high_product" in trace:
        value, divisor = trace["high_product"], 1 << np.maximum(-trace["shift"], 0)
        unclamped = trace["rounded_shift"] + trace["zero_point"]
        events |= {"saturated.low": unclamped < INT8[0], "saturated.high": unclamped > INT8[1]}
        events["clamped.low"] = (unclamped < lowest) & (lowest > INT8[0])
        events["clamped.high"] = (unclamped > highest) & (highest < INT8[1])
    elif "average" in trace:
        value, divisor = trace["sum"], trace["taps"]
    else:
        return {"rail.low": trace["result"] == INT8[0], "rail.high": trace["result"] == INT8[1]}
    tie = seen & (2 * (value % divisor) == divisor)
    return events | {"tie.positive": tie & (value > 0), "tie.negative": tie & (value < 0)}
