"""One or two passes that each reduce a row to a number, and a chain of steps that applies them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from npu_models.numerics.arrays import Array
from npu_models.numerics.errors import ParameterError
from npu_models.numerics.floats import (
    Format,
    exp,
    f32,
    in_order_sum,
    quietly,
    require_one_of,
    single,
)
from npu_models.vector.formats import ROW_MULTIPLE

STEPS = ("subtract", "gain", "factor", "bias")
MAPS: dict[str, Callable[[Array, Array], Array]] = {
    "square": lambda x, centre: x * x,
    "square_diff": lambda x, centre: np.square(x - centre),
    "exp_diff": lambda x, centre: exp(x - centre),
}
VERBS: dict[str, Callable[[Array], Array]] = {
    "none": lambda v: v,
    "reciprocal": lambda v: 1 / v,
    "inv_sqrt": lambda v: 1 / np.sqrt(v),
}


@dataclass(frozen=True)
class Pass:
    map: str = "none"
    pool: str = "sum"
    epsilon: bool = False
    verb: str = "none"

    def __post_init__(self) -> None:
        require_one_of("a map", self.map, ("none", *MAPS))
        require_one_of("a pool", self.pool, ("sum", "max"))
        require_one_of("a verb", self.verb, tuple(VERBS))


@dataclass(frozen=True)
class ReduceProgram:
    passes: Sequence[Pass]
    source: str = "input"
    steps: Sequence[str] = ()
    scaler: float = 1.0
    eps_const: float = 0.0

    def __post_init__(self) -> None:
        if len(self.passes) not in (1, 2):
            raise ParameterError(f"a program has one or two passes, not {len(self.passes)}")
        require_one_of("the source", self.source, ("input", "mapped"))
        if self.source == "mapped" and all(each.map == "none" for each in self.passes):
            raise ParameterError("the source is mapped, but no pass has a map")
        for step in self.steps:
            require_one_of("a step", step, STEPS)

    @quietly
    def run(
        self,
        format_of: Callable[[str], Format],
        x: ArrayLike,
        gain: ArrayLike | None = None,
        bias: ArrayLike | None = None,
    ) -> Array:
        """`format_of` gives the format of each stored value, by the name of that value."""
        rows = checked_rows(x)

        def kept(name: str, value: ArrayLike) -> Array:
            return format_of(name).round_trip(value)

        def vector(name: str, values: ArrayLike | None) -> Array:
            return kept(f"the {name}", checked_vector(name, values, rows))

        source, results = ("the input", rows), list[Array]()
        for number, each in enumerate(self.passes, start=1):
            name, terms = "the input", rows
            if each.map != "none":
                centre = results[0] if results else single(0)
                name, terms = (
                    f"pass {number}'s {each.map}",
                    MAPS[each.map](kept(name, rows), centre),
                )
                source = (name, terms) if self.source == "mapped" else source
            pooled = self._pool(each, kept(name, terms), kept)
            results.append(kept(f"pass {number}'s result", VERBS[each.verb](pooled)))

        chain: dict[str, Callable[[Array], Array]] = {
            "subtract": lambda y: y - results[0],
            "gain": lambda y: y * vector("gain", gain),
            "factor": lambda y: y * results[-1],
            "bias": lambda y: y + vector("bias", bias),
        }
        name, y = source
        for step in (step for step in STEPS if step in self.steps):
            name, y = f"the {step} step's result", chain[step](kept(name, y))
        return format_of(name).store(y)

    def _pool(self, each: Pass, terms: Array, kept: Callable[[str, ArrayLike], Array]) -> Array:
        if each.pool == "max":
            # Only a greater value replaces the first, so a later NaN or an equal zero never does.
            place = np.where(np.isnan(terms), -np.inf, terms).argmax(axis=-1, keepdims=True)
            return np.take_along_axis(terms, place * ~np.isnan(terms[..., :1]), axis=-1)
        scaler = kept("the scaler", self.scaler)
        total = in_order_sum(terms * scaler)
        if each.epsilon:
            total = total + f32(ROW_MULTIPLE) * kept("epsilon", self.eps_const) * scaler
        return total


def checked_rows(x: ArrayLike) -> Array:
    rows = np.atleast_1d(single(x))
    if not rows.shape[-1] or rows.shape[-1] % ROW_MULTIPLE:
        raise ParameterError(
            f"a row must be a multiple of {ROW_MULTIPLE} wide, not {rows.shape[-1]}"
        )
    return rows


def checked_vector(name: str, values: ArrayLike | None, rows: Array) -> Array:
    if values is None or np.shape(values) != rows.shape[-1:]:
        raise ParameterError(f"the {name} must be a vector as wide as a row, {rows.shape[-1]}")
    return single(values)
