"""Splits a layer into bands, each of which fits the activation memory by itself."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from npu_models.compiler.config import NpuConfig
from npu_models.compiler.copying import View, copied
from npu_models.compiler.headers import header
from npu_models.compiler.lowering import lower
from npu_models.compiler.memory import Image, Stored, place
from npu_models.compiler.regions import Region, period, restrict
from npu_models.compiler.site import Site
from npu_models.graph.model import DeviceLimits
from npu_models.numerics.arrays import Shape
from npu_models.numerics.errors import ParameterError
from npu_models.reference import Operator, Reshape

# The reference holds a layer's values, and the taps of its windows, all at once.
MOST_BANDED_VALUES, MOST_TAPS = 2**22, 2**27
MOST_BANDS = 4096


@dataclass(frozen=True)
class Band:
    operator: Operator
    sources: dict[int, Region]  # by the position of the layer's input
    result: Region

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(region.shape for region in self.sources.values())

    def operand_words(self, config: NpuConfig) -> int:
        shapes = (*self.shapes, self.result.shape)
        return sum(Image.of(shape, config.lanes).words for shape in shapes)

    def run(self, site: Site) -> Stored:
        """A part of a layer is always moved by the NPU, never just by the host's choice of it."""
        result = lower(self.operator, site)
        if site.commands or all(n.shape == n.whole for n in (self.result, *self.sources.values())):
            return result
        return copied(site, View.of(result, self.result.shape))

    def words(self, config: NpuConfig) -> int:
        """The memory that it needs; if that is plainly too much, only roughly."""
        if self.operand_words(config) > config.activation_words:
            return self.operand_words(config)
        sources = tuple(Stored.new(shape, config.lanes) for shape in self.shapes)
        site = Site(config, sources, self.shapes, self.result.shape)
        result = self.run(site)
        words = place([sources, *(command.tensors for command in site.commands), [result]])
        for command in site.commands if words <= config.activation_words else ():
            header(command)  # refuses a value that its field cannot hold
        return words


def whole(operator: Operator, shapes: tuple[Shape, ...]) -> Band:
    sources = dict(enumerate(map(Region.all_of, shapes)))
    return Band(operator, sources, Region.all_of(operator.output_shape(*shapes)))


def bands(operator: Operator, shapes: tuple[Shape, ...], config: NpuConfig) -> list[Band]:
    """Raises ParameterError, with the reason, if the NPU cannot run the layer."""
    layer = whole(operator, shapes)
    require_few_taps(operator, shapes)
    if layer.words(config) <= config.activation_words:
        return [layer]
    if max(map(math.prod, (*shapes, layer.result.shape))) > MOST_BANDED_VALUES:
        raise ParameterError(f"it is too large: a tensor has over {MOST_BANDED_VALUES:,} values")
    if isinstance(operator, Reshape):
        return [layer]  # the host keeps the same bytes under another shape
    found, splitter = [], _Splitter(operator, shapes, config)
    for band in splitter.split(splitter.band(layer.result)):
        found.append(band)
        if len(found) > MOST_BANDS:
            raise ParameterError(f"it is too large: it needs more than {MOST_BANDS} bands")
    return found


def require_few_taps(operator: Operator, shapes: tuple[Shape, ...]) -> None:
    if kernel := getattr(operator, "kernel", None):
        *pixels, channels = operator.output_shape(*shapes)
        channels = channels if operator.name.startswith("DEPTHWISE") else shapes[0][-1]
        if math.prod((*pixels, *kernel, channels)) > MOST_TAPS:
            raise ParameterError(f"it is too large: its windows read over {MOST_TAPS:,} values")


@dataclass(frozen=True)
class _Splitter:
    operator: Operator
    shapes: tuple[Shape, ...]
    config: NpuConfig

    def band(self, result: Region) -> Band:
        operator, sources = restrict(self.operator, self.shapes, result)
        return Band(operator, {n: each for n, each in enumerate(sources) if each}, result)

    def split(self, band: Band) -> Iterator[Band]:
        """Cuts along the axis on which that saves the most memory."""
        config, words = self.config, band.words(self.config)
        if words <= config.activation_words:
            yield band
            return
        costs = {
            axis: max(half.operand_words(config) for half in halves)
            for axis in range(-len(band.result.shape), 0)
            if (halves := list(self._pieces(band, axis, 2)))
        }
        if not costs or min(costs.values()) >= band.operand_words(config):
            raise ParameterError(
                f"it is too large: its smallest band needs {-(-words * config.lanes // 1024)} KiB "
                f"of activation memory, and the NPU has {config.activation_bytes >> 10} KiB"
            )
        axis = min(costs, key=costs.__getitem__)
        for piece in self._pieces(band, axis, -(-words // config.activation_words)):
            yield from self.split(piece)

    def _pieces(self, band: Band, axis: int, count: int) -> Iterator[Band]:
        span, unit = band.result.spans[axis], period(self.operator, self.shapes, axis)
        if unit is None or len(span) == 1:
            return
        lanes = self.config.lanes if axis == -1 else 1
        # Whole periods come first, as a band must keep to them; whole words only save memory.
        grains = (unit * lanes, unit, lanes, 1)
        grain = next(each for each in grains if each < len(span))
        size = -(-len(span) // (count * grain)) * grain
        for start in range(0, len(span), size):
            yield self.band(band.result.along(axis, span[start : start + size]))


def limits_of(config: NpuConfig) -> DeviceLimits:
    return DeviceLimits(config.weight_words, partial(bands, config=config))
