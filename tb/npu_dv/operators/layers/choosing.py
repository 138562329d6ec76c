"""Draws a layer's sizes and window inside an accelerator's limits."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.layers import kinds
from npu_dv.operators.layers.limits import Limits
from npu_models import ParameterError, Window
from npu_models.numerics.arrays import Array

LONGEST = 1 << 16  # axis that is ever drawn


class Chooser:
    """`pins` are given values; None in a tuple leaves that axis free. Less `room` draws less.

    Raises ParameterError where earlier choices have left none.
    """

    def __init__(
        self, draw: OperatorDraw, limits: Limits, pins: Mapping[str, Any], room: float = 1
    ) -> None:
        self.draw, self.limits, self.pins, self._room = draw, limits, pins, room

    def _among(self, options: Sequence[Any], usual: int) -> Any:
        """Mostly one of the first `usual`, and now and then any."""
        if not options:
            raise ParameterError("its limits leave no window that fits an image")
        if self.draw.chance(0.15 * self._room):
            return options[int((len(options) + 1) ** self.draw.rng.random()) - 1]
        most = self.draw.rng.uniform(0, max(usual * self._room, 1.3))
        return options[min(int(most), len(options) - 1)]

    def size(self, name: str, usual: int, least: int = 1) -> int:
        if name in self.pins:
            return int(self.pins[name])
        numbers = self.limits[name].between(least, max(LONGEST, self.limits[name].ends[0]))
        few = bisect_left(numbers, least + usual)
        return int(self._among(numbers, max(few, 3)))

    def values(self, name: str, wanted: Any) -> Array:
        """Those wanted that are allowed, and any allowed ones in place of the rest."""
        limit, wanted = self.limits[name], np.asarray(wanted, np.int64)
        if name in self.pins:
            return np.broadcast_to(np.asarray(self.pins[name], np.int64), wanted.shape)
        if (allowed := limit.has(wanted)).all():
            return wanted
        places, numbers = self.draw.integers(0, len(limit.numbers) - 1, wanted.shape), limit.numbers
        if isinstance(numbers, range):
            return np.where(allowed, wanted, numbers.start + places * numbers.step)
        return np.where(allowed, wanted, np.take(numbers, places))

    def number(self, name: str, wanted: int) -> int:
        return int(self.values(name, wanted))

    def nearest(self, name: str, wanted: Any) -> Array:
        if name in self.pins:
            return self.values(name, wanted)
        return self.limits[name].nearest(wanted)

    def ends(self, name: str) -> tuple[int, int]:
        if name in self.pins:
            return int(np.min(self.pins[name])), int(np.max(self.pins[name]))
        return self.limits[name].ends

    def _pinned(self, name: str, count: int) -> tuple[Any, ...]:
        pin = self.pins.get(name)
        return tuple(pin) if isinstance(pin, tuple | list) else (pin,) * count

    def _pair(self, name: str, usual: int, least: Sequence[int] = (1, 1)) -> tuple[int, int]:
        limit, pinned = self.limits[name], self._pinned(name, 2)
        if None not in pinned:
            return int(pinned[0]), int(pinned[1])
        if limit.forms and (not limit.numbers or self.draw.chance(0.5)):
            forms: list[Any] = [n for n in limit.forms if np.greater_equal(n, least).all()]
            forms = [
                n for n in forms if all(p in (None, v) for p, v in zip(pinned, n, strict=True))
            ]
            rows, columns = self._among(sorted(forms, key=np.prod), 2 * usual)
            return rows, columns
        rows, columns = (
            pin or self._among(limit.between(fewest, LONGEST), usual)
            for pin, fewest in zip(pinned, least, strict=True)
        )
        if self.draw.chance(0.4):  # much hardware has only square ones
            rows = columns = pinned[0] or pinned[1] or max(rows, columns)
        return rows, columns

    def _padding(self, spans: Sequence[int]) -> Any:
        """Less than the window spans, as a model's always is."""
        draw, limit, pinned = self.draw, self.limits["padding"], self._pinned("padding", 4)
        if None not in pinned:
            return pinned[0] if isinstance(pinned[0], str) else pinned
        free = pinned == (None,) * 4
        if limit.forms and free and (not limit.numbers or draw.chance(0.5)):
            return draw.choice(limit.forms)
        if free and draw.chance(0.4):
            return draw.choice(("same", "same", "valid"))
        sides = [
            self._among(limit.between(0, spans[n // 2] - 1), 4) if pin is None else pin
            for n, pin in enumerate(pinned)
        ]
        given = next((n for n, pin in enumerate(pinned) if pin is not None), 0)
        if draw.chance(0.4):  # or only equal sides
            pairs = [sides[given if given // 2 == n // 2 else n & 2] for n in range(4)]
            sides = draw.choice((pairs, [sides[given]] * 4))
        return tuple(sides)

    def _window(self, name: str) -> dict[str, Any]:
        draw, dilates = self.draw, name in kinds.CONVOLUTIONS
        sides = [n if isinstance(n, int) else 0 for n in self._pinned("padding", 4)]
        padded = [max(sides[:2]), max(sides[2:])]
        widest = min(max(self.limits["dilation"].numbers[-1:], default=1), 64) if dilates else 1
        kernel = self._pair("kernel", draw.size(4, 3), [1 + -(-n // widest) for n in padded])
        needed = [max(1, -(-n // max(1, k - 1))) for n, k in zip(padded, kernel, strict=True)]
        dilation = self._pair("dilation", draw.choice((1, 1, 3)), needed) if dilates else (1, 1)
        stride = self._pair("stride", draw.choice((1, 2, 3)))
        spans = [Window(dilation=dilation).span(axis, kernel) for axis in (0, 1)]
        padding = self._padding(spans)
        padding = (0,) * 4 if padding == "valid" else padding
        least = [
            1 if padding == "same" else max(1, span - sum(padding[2 * axis : 2 * axis + 2]))
            for axis, span in enumerate(spans)
        ]
        size = tuple(
            self.size(axis, draw.size(8, 3) * step, fewest)
            for axis, step, fewest in zip(("height", "width"), stride, least, strict=True)
        )
        if padding == "same":
            padding = Window.same(size, kernel, stride, dilation).padding
        if any(side >= spans[n // 2] for n, side in enumerate(padding)):
            raise ParameterError("its padding is no less than its window")
        window = {"kernel": kernel, "stride": stride, "dilation": dilation, "padding": padding}
        return window | {"height": size[0], "width": size[1]}

    def sizes(self, name: str) -> dict[str, Any]:
        """Those that decide the shapes of a layer of this kind, by the names of their limits."""
        draw, sizes = self.draw, dict[str, Any]()
        if name in (*kinds.CONVOLUTIONS, *kinds.POOLS):
            sizes |= self._window(name)
        elif name in kinds.REDUCTIONS:
            sizes["terms"] = self.size("terms", draw.size(50, 8))
        elif name in (*kinds.BY_ROWS, "BATCH_MATMUL"):
            many = "rows" in self.limits.stated or name == "BATCH_MATMUL"
            sizes |= {"rows": self.size("rows", draw.size(8, 3))} if many else {}
        else:
            sizes |= {axis: self.size(axis, draw.size(8, 3)) for axis in ("height", "width")}
        usual = draw.size(20, 6) * (1 if "height" in sizes else 3)
        if name == "DEPTHWISE_CONV_2D":
            sizes["depth_multiplier"] = self.size("depth_multiplier", 2)
        if name in ("CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"):
            sizes["output_channels"] = self.size("output_channels", draw.size(20, 6))
        elif "output_channels" in self.pins:
            channels = self.pins["output_channels"] // sizes.get("depth_multiplier", 1)
            return sizes | {"input_channels": max(1, channels)}
        elif "input_channels" not in self.limits.stated | self.pins.keys():
            return sizes | {"input_channels": self.size("output_channels", usual)}
        return sizes | {"input_channels": self.size("input_channels", usual)}
