"""Checks what a user's Accelerator says of itself, and what its methods return."""

import difflib
import inspect
import re
from collections.abc import Callable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from npu_dv.kit.bench.user_code import blaming, file_of, is_theirs, place_of
from npu_dv.kit.core.errors import BenchError
from npu_dv.operators.layers import kinds
from npu_dv.operators.layers.limits import Limits
from npu_dv.operators.layers.taken import Taken
from npu_dv.operators.layers.view import LayerView


def place_in(bench: Any, member: str) -> str:
    """The file and line that set a member or, if none does, that start the class."""
    owner = next(each for each in type(bench).__mro__ if member in vars(each))
    if owner.__module__.startswith("npu_dv."):
        owner, member = type(bench), ""
    file = Path(inspect.getfile(owner))
    lines = file.read_text(errors="replace").splitlines()
    patterns = (rf"\s*class {owner.__name__}\b", rf"\s*(def )?{member}\b")
    number = 0
    for pattern in patterns[: 1 + bool(member)]:
        found = (n for n in range(number, len(lines)) if re.match(pattern, lines[n]))
        number = next(found, number)
    return f"{file}:{number + 1}"


def taken_by(bench: Any) -> Taken:
    with blaming("", inspect.getfile(type(bench))):
        takes, mac_units = bench.takes, bench.mac_units
    example = 'takes = {"CONV_2D": Limits(kernel=(1, 7))}'
    if not takes or not isinstance(takes, Mapping):
        raise BenchError(f"{place_in(bench, 'takes')}: say which layers it takes, as {example}")
    for name, limits in takes.items():
        if not isinstance(limits, Limits):
            raise BenchError(f"{place_in(bench, 'takes')}: {name} needs Limits, as {example}")
        if name not in kinds.NAMES:
            raise BenchError(f"{place_in(bench, 'takes')}: it takes {name!r}, {_unknown(name)}")
    if not isinstance(mac_units, Integral) or int(mac_units) < 0:
        raise BenchError(
            f"{place_in(bench, 'mac_units')}: mac_units is {mac_units!r}; give the whole number of "
            "MACs in a cycle"
        )
    for name, ours in (("reference", "expected_result"), ("drive", "run")):
        if (theirs := getattr(bench, name, None)) and is_theirs(file_of(theirs)):
            raise BenchError(
                f"{place_of(theirs)}: an Accelerator has no {name}; rename it to {ours}"
            )
    require_driver(bench, "run")
    by_kind = {name: limits.for_kind(name) for name, limits in takes.items()}
    return Taken(by_kind, _reasons(bench.refuses), bench.design.rounding)


def _unknown(name: object) -> str:
    text = str(name).upper()
    if text in ("RESHAPE", "SQUEEZE", "EXPAND_DIMS"):
        return "which moves nothing and needs no RTL; leave it out"
    if text in kinds.RUNS_AS:
        return f"which comes to a driver as {kinds.RUNS_AS[text]}; write that"
    near = difflib.get_close_matches(text, kinds.NAMES, 1)
    return f"which is no operator; write {near[0] if near else 'one of ' + ', '.join(kinds.NAMES)}"


def require_driver(bench: Any, name: str) -> Callable[..., Any]:
    driver = getattr(bench, name, None)
    if not inspect.iscoroutinefunction(driver):
        place = place_of(driver) if callable(driver) else place_in(bench, "name")
        raise BenchError(f"{place}: write its driver as `async def {name}(self, host, layer, x)`")
    return driver


def _reasons(refuses: Callable[[LayerView], Any]) -> Callable[[LayerView], str]:
    def reason(layer: LayerView) -> str:
        why = called(refuses, layer)
        if why and not isinstance(why, str):
            raise BenchError(
                f"{place_of(refuses, returning=True)}: refuses returned {why!r}; return the reason "
                "as text, or None"
            )
        return why or ""

    return reason


def require_arguments(method: Callable[..., Any], *given: Any, **more: Any) -> None:
    try:
        inspect.signature(method).bind(*given, **more)
    except TypeError as error:
        layer = next(each for each in given if isinstance(each, LayerView))
        inputs = sum(isinstance(each, np.ndarray) for each in given)
        offered = ["the host"] * (given[0] is not layer) + ["the layer"]
        offered += [f"{inputs} input{'s' * (inputs > 1)}"] * bool(inputs) + list(more)
        raise BenchError(
            f"{place_of(method)}: for {layer.name}, {method.__name__} is given "
            f"{', '.join(offered)} ({error}); change its parameters"
        ) from error


def called(method: Callable[..., Any], *given: Any) -> Any:
    require_arguments(method, *given)
    with blaming(f"{method.__name__} raised ", file_of(method)):
        return method(*given)


def require_result(method: Callable[..., Any], layer: LayerView, result: Any) -> None:
    """An array or a Region of the layer's shape and of signed whole numbers."""
    shape, dtype = getattr(result, "shape", None), getattr(result, "dtype", None)
    if inspect.iscoroutine(result):
        result.close()
        wrong, remedy = "a coroutine", "await it"
    elif shape is None or dtype is None:
        wrong = "nothing" if result is None else f"a {type(result).__name__}"
        remedy = "return the layer's result, as a Region or an array"
    elif np.dtype(dtype).kind != "i":
        wrong, remedy = f"{np.dtype(dtype)} values", "return them as np.int8"
    elif tuple(shape) != layer.output_shape:
        wrong, remedy = f"shape {tuple(shape)}", f"return layer.output_shape, {layer.output_shape}"
    else:
        return
    place = place_of(method, returning=True)
    raise BenchError(f"{place}: {method.__name__} returned {wrong} for a {layer}; {remedy}")
