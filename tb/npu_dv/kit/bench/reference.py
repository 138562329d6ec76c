"""Turns what a user's reference returns into what each output must give, or says what is wrong."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from npu_dv.kit.bench.transaction import Transaction, is_whole
from npu_dv.kit.check.comparison import Expected, Origin, one_packet
from npu_dv.kit.check.rules import Exact, Rule, Within
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.operand import Operand
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.arrays import Array, Shape
from npu_models.numerics.floats import quietly

SHOWN_VALUES = 16


def named_results(returned: Any, wiring: Wiring) -> Mapping[str, Any]:
    """A design's only field needs no dictionary. Raises ValueError for a wrong name."""
    wanted = wiring.results
    if not isinstance(returned, Mapping):
        if returned is None or isinstance(returned, tuple) or len(wanted) != 1:
            example = ", ".join(f'"{name}": ...' for name in wanted)
            raise ValueError(f"returns {type(returned).__name__}; return {{{example}}}")
        returned = dict.fromkeys(wanted, returned)
    if unknown := [name for name in returned if name not in wanted]:
        raise ValueError(
            f"returns {unknown[0]}, which is no output field; return {', '.join(wanted)}"
        )
    if missing := [name for name in wanted if name not in returned]:
        raise ValueError(f"returns no {missing[0]}; add it, or leave its pin out of the outputs")
    return returned


def results_of(returned: Any, transaction: Transaction, wiring: Wiring) -> dict[str, Any]:
    """Each field in its proper shape, or a list of packets. Raises ValueError if one is wrong."""
    returned = named_results(returned, wiring)
    results: dict[str, Any] = {}
    for name, operand in wiring.results.items():
        given = returned[name]
        if operand.framing.free:
            packets = (
                given
                if isinstance(given, list) and all(isinstance(n, np.ndarray) for n in given)
                else [given]
            )
            results[name] = [
                shaped(_typed(n, operand), operand, (-1, *operand.lanes)) for n in packets
            ]
        else:
            results[name] = shaped(
                _typed(given, operand), operand, operand.shape(transaction.items, -1)
            )
    return results


def _typed(given: Any, operand: Operand) -> Array:
    name, rule = operand.name, operand.rule
    try:
        values = np.ma.asarray(given)
    except (ValueError, TypeError):
        raise ValueError(
            f"returns rows of different lengths for {name}; return one array"
        ) from None
    plain, hidden = np.ma.getdata(values), np.ma.getmask(values)
    is_real = plain.dtype.kind == "f" or plain.dtype.type.__module__ == "ml_dtypes"
    if not (is_real or is_whole(plain) or not plain.size):
        raise ValueError(f"returns {plain.dtype} for {name}; return numbers")
    if rule and (
        not isinstance(rule, Rule) or isinstance(rule, Within) == bool(operand.float_type)
    ):
        raise ValueError(
            f"{name} has the rule {rule!r}; use Within for integers, "
            "and Exact, Ulps, Tolerance or Pearson for a Float"
        )
    if operand.float_type:
        plain = quietly(plain.astype)(operand.float_type)
    elif rule:
        if np.isnan(plain := np.where(hidden, 0, plain).astype(float)).any():
            raise ValueError(f"returns NaN for {name}; return a number, or mask it with np.ma")
        plain = plain.clip(operand.lowest, operand.highest)
    elif is_real and plain.size:
        raise ValueError(
            f"returns {plain.dtype} for {name}, which is compared exactly; round it and use "
            ".astype(int), or give the field rule=Within(1)"
        )
    else:
        plain = np.where(hidden, 0, plain)
        if (outside := operand.outside(plain)).any():
            raise ValueError(
                f"returns {plain[outside].flat[0]} for {name}, which holds {operand.allowed}; "
                "saturate or wrap as the design does, or correct Signed or Unsigned"
            )
        plain = operand.on_wire(plain.astype(operand.dtype))
    return np.ma.array(plain, mask=hidden) if np.any(hidden) else plain


def shaped(values: Array, operand: Operand, shape: Shape) -> Array:
    """-1 is any length. Axes of one may be left out or added, and beats may be run together."""
    known, lanes = -math.prod(shape) if -1 in shape else 0, len(operand.lanes)
    shape = tuple(values.size // known if size == -1 else size for size in shape)
    leading = shape[: len(shape) - lanes]
    forms = (
        shape,
        (math.prod(leading), *operand.lanes),
        (*leading, operand.count),
        (*leading[:1], math.prod(shape[1:])),
    )
    fits = any([n for n in values.shape if n != 1] == [n for n in form if n != 1] for form in forms)
    if (fits or (not values.size and operand.framing.free)) and values.size == math.prod(shape):
        return values.reshape(shape)
    axes = ", ".join(axes_of(operand))
    raise ValueError(
        f"returns shape {values.shape} for {operand.name}, not {shape}, which is [{axes}]; "
        "correct it, or the port's beats or the field's lanes"
    )


def axes_of(operand: Operand) -> tuple[str, ...]:
    first = ("beat",) if operand.framing.free else () if operand.framing.once else ("item",)
    beats = len(operand.shape(1)) - len(operand.lanes) - len(first)
    return (*first, *("beat",) * beats, *("lane",) * len(operand.lanes))


def expected_of(
    results: Mapping[str, Any],
    transaction: Transaction,
    wiring: Wiring,
    origin: Callable[[Operand, Array], Origin],
) -> list[Expected]:
    """Raises ValueError if the fields of a port disagree."""
    expected = []
    for channel in wiring.outputs:
        last = _packet_ends(channel, results, transaction, wiring)
        values = {n.name: _joined(results[n.name], n) for n in channel.operands if not n.implied}
        for each in channel.operands:
            if each.implied:
                plain = np.full((len(last), each.count), each.plainest)
                live = values[each.same_as].reshape(plain.shape) != 0 if each.same_as else plain
                values[each.name] = each.on_wire(live.astype(each.dtype))
            tensor = np.atleast_1d(values[each.name])
            if not tensor.size:
                continue
            places = np.arange(tensor.size).reshape(-1, each.count)
            places = places.repeat(len(last) // len(places), axis=0) if each.per_packet else places
            if each.kind != "id":
                places = np.where(np.ma.getmaskarray(tensor).ravel()[places], -1, places)
            if each.mask:
                live = np.ma.getdata(values[each.mask]).reshape(len(last), -1) != 0
                places = np.where(live.repeat(each.count // live.shape[1], axis=1), places, -1)
            plain, rule = np.ma.getdata(tensor), each.rule or (Exact() if each.float_type else None)
            axes = ("beat", "lane") if each.implied else axes_of(each) or ("item",)
            expected.append(
                Expected(
                    each.name,
                    plain,
                    places,
                    last,
                    None,
                    origin(each, plain),
                    rule=rule,
                    field=each.name,
                    port=channel.name,
                    axes=axes,
                )
            )
    return expected


def _joined(result: Any, operand: Operand) -> Array:
    if not isinstance(result, list):
        return result
    return np.ma.concatenate(
        [np.zeros((0, *operand.lanes), operand.float_type or operand.dtype), *result]
    )


def joined_results(results: Mapping[str, Any], wiring: Wiring) -> dict[str, Array]:
    return {
        name: np.ma.atleast_1d(_joined(results[name], each))
        for name, each in wiring.results.items()
    }


def _packet_ends(
    channel: Channel, results: Mapping[str, Any], transaction: Transaction, wiring: Wiring
) -> Array:
    framing, items = channel.framing, 1 if channel.framing.once else transaction.items
    streamed = [each for each in channel.operands if not each.implied and not each.per_packet]
    if framing.free:
        counts = {tuple(map(len, results[each.name])) for each in streamed}
    elif framing.lengths:
        counts = {(results[each.name].size // each.count // items,) * items for each in streamed}
    elif framing.shape or any(n.framing.in_packets and not n.framing.once for n in wiring.inputs):
        counts = {(math.prod(framing.shape),) * items}
    else:
        counts = {(items,)}
    if len(counts) != 1:
        raise ValueError(
            f"gives the fields of {channel.stream.prefix} different lengths; make them agree"
        )
    return np.concatenate([one_packet(count) for count in (0, *counts.pop())])


@dataclass(frozen=True)
class ReferenceOrigin:
    """Shows the inputs of the wrong item, and tries the mistakes that any bench may meet."""

    transaction: Transaction
    wiring: Wiring
    guesses: Callable[[], Iterable[tuple[str, Mapping[str, Array]]]]
    result: Operand
    values: Array

    @property
    def name(self) -> str:
        return self.result.name

    def steps(self, index: Shape) -> Mapping[str, object]:
        shown, result = {}, self.result
        by_item = not (result.framing.free or result.framing.once or result.implied)
        for name, operand in self.wiring.operands.items():
            x = self.transaction.values[name]
            if by_item and not operand.framing.once:
                x = x[index[0]]
            shown[name] = _text(x)
            if by_item and np.shape(x) == self.values.shape[1:] and np.size(x) > 1:
                shown[name] = _text(x[index[1:]]) + (
                    f" of {_text(x)}" if np.size(x) <= SHOWN_VALUES and result.rule else ""
                )
        return shown

    def told(self, values: Array, index: Shape) -> str:
        if isinstance(self.result.rule, Within):
            return f"{values[index]:.6g}"
        return f"{values[index]:#x}" if self.result.field.bits > 64 else str(values[index])

    def suspects(self) -> Iterator[tuple[str, Array]]:
        values, result = self.values, self.result
        for told, results in self.guesses():
            if result.name in results and results[result.name].shape == values.shape:
                yield told, results[result.name]
        beats = values.reshape(-1, result.count)
        if result.count > 1 and beats.size > 3:
            yield "the lanes are in the reverse order", beats[:, ::-1].reshape(values.shape)
        for step, told in ((1, "late"), (-1, "early")) if len(beats) > 3 else ():
            moved = np.ma.array(np.roll(beats, step, axis=0))
            moved[0 if step > 0 else -1] = np.ma.masked
            yield f"each result comes one beat {told}", moved.reshape(values.shape)


def _text(values: Any) -> str:
    flat = np.ravel(values).tolist()

    def word(n: Any) -> str:
        return f"{n:#x}" if isinstance(n, int) and abs(n) >> 64 else str(n)

    if not np.ndim(values):
        return word(flat[0])
    if len(flat) > SHOWN_VALUES and np.count_nonzero(flat) <= SHOWN_VALUES // 4:
        others = (f"{n.tolist()}={word(values[tuple(n)])}" for n in np.argwhere(values))
        return f"({' but '.join(filter(None, ['all 0', ' '.join(others)]))})"
    return f"[{' '.join(map(word, flat[:SHOWN_VALUES]))}{' ...' * (len(flat) > SHOWN_VALUES)}]"
