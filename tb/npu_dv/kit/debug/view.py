"""Chooses and groups the signals of a waveform, and writes that view for each viewer."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pywellen

from npu_dv.kit.core import paths
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.debug import viewers
from npu_dv.kit.debug.viewers import Group, Signal, View
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.design import VHDL, Design, listed
from npu_dv.kit.ports.harness import HARNESS, field_signals
from npu_dv.kit.ports.transport import CLOCK_NS
from npu_dv.kit.ports.wiring import Wiring

DEEPEST_STAGE = 3
MOST_SIGNALS_IN_A_STAGE = 60
_SIDEBANDS = ("lock", "cache", "prot", "qos", "region", "user", "atop")
_SIGNED = re.compile(
    r"\b(?:int8_t|int32_t|integer|signed\b\s*(?:\[[^\]]*\])?)\s+((?:\w+(?:\[\d+\])?\s*,\s*)*\w+)"
)
_SIGNED_IN_VHDL = re.compile(r"(\w+(?:\s*,\s*\w+)*)\s*:\s*(?:\w+\s+)?(?:signed|sfixed|integer)\b")


def ticks_per_cycle(waves: Any) -> int:
    scale = waves.timescale
    return round(CLOCK_NS * 1e-9 / (scale.factor * 10.0 ** scale.unit.to_exponent()))


def is_readable(trace: Path) -> bool:
    """A simulator that is killed, or dies as it starts, leaves one that is not."""
    try:
        return pywellen.Waveform(str(trace)) is not None
    except RuntimeError:
        return False


def write_view(fst: Path, wiring: Wiring, failure: Failure | None) -> None:
    """Leaves .gtkw for GTKWave, .sucl for Surfer and .json for `npu-dv waves --text`."""
    waves = pywellen.Waveform(str(fst))
    harness = harness_of(waves)
    lane = failure.lane or 0 if failure else 0
    groups = [
        *_streams(harness, wiring, lane, failure.kind if failure else ""),
        *_stages(_child(harness, "dut"), _signed(wiring.design), lane),
    ]
    view = View(
        tuple(group for group in groups if group.signals),
        failure.cycle if failure else None,
        failure.lines if failure else (),
        ticks_per_cycle(waves),
    )
    paths.write_text(fst.with_suffix(".gtkw"), viewers.gtkwave_file(view))
    paths.write_text(fst.with_suffix(".sucl"), viewers.surfer_file(view))
    paths.write_text(fst.with_suffix(".json"), json.dumps({"version": 1, **asdict(view)}))


def harness_of(waves: Any) -> Any:
    """GHDL gives the top no scope."""
    return next((scope for scope in waves.all_scopes() if scope.name == HARNESS), waves)


def _child(scope: Any, name: str) -> Any:
    """A VHDL design is one level down, in its shell."""
    children = {child.name: child for child in scope.scopes()}
    return children[name] if name in children else _child(children["shell"], name)


def variables_of(scope: Any) -> dict[str, Any]:
    """By name, without the backslashes in which VHDL may have it."""
    return {variable.name.strip("\\"): variable for variable in scope.vars()}


def _signal(variable: Any, signed: bool = False) -> Signal:
    return Signal(variable.full_name, variable.bitwidth, "signed" if signed else "hex")


def _prominence(channel: Channel) -> tuple[int, bool]:
    """A memory's channels keep their own order."""
    return (1, False) if channel.memory else (2 * channel.configures, channel.is_source)


def _matters(channel: Channel, wiring: Wiring, kind: str) -> bool:
    """A hosted design has too many channels to show, so a failure on one folds the other buses."""
    port = kind.partition(" ")[0]
    blamed = next((n for n in wiring.channels.values() if n.stream.prefix == port), None)
    if not wiring.design.is_hosted or not channel.configures:
        return True
    if not (blamed and blamed.configures) or blamed.name in wiring.interrupts.values():
        return bool(channel.memory) or channel.name in wiring.interrupts.values()
    same_way = (channel.name[-2:] in ("ar", "_r")) == (blamed.name[-2:] in ("ar", "_r"))
    is_axi = blamed.memory and wiring.memories[blamed.memory].kind == "axi4"
    return channel.memory == blamed.memory and (same_way or not is_axi)


def _streams(harness: Any, wiring: Wiring, lane: int, kind: str) -> Iterator[Group]:
    """Each stream shows the failing lane, and has its other lanes folded away."""
    found, driven = variables_of(harness), wiring.design.driven
    cycle = next(each for each in _child(harness, "u_waves").vars() if each.name == "cycle")
    pins = variables_of(_child(harness, "dut"))
    fold = str.lower if wiring.module.language == VHDL else str

    def own(pin: str, ours: str) -> Signal:
        theirs = pins.get(fold(pin.removeprefix("!")))
        return _signal(theirs if theirs and theirs.bitwidth else found[ours])

    resets = listed(wiring.design.reset) * (wiring.design.input is None)
    timing = (
        Signal(cycle.full_name, 32, "unsigned"),
        _signal(found["clk"]),
        own(next(iter(resets), ""), "rst_n"),
    )
    yield Group("clock", timing, True)

    # Results come first, to be on the first screen.
    for channel in sorted(wiring.channels.values(), key=_prominence):
        signals = ("tvalid", "tready", "tlast", "tkeep")
        shown = [
            own(channel.words.get(each, ""), channel.signal(each))
            for each in signals
            if each not in channel.unseen and channel.signal(each) in found
        ]
        folded: list[Signal] = []
        fields, order = list(field_signals(channel)), list(channel.stream.slots)
        if not channel.is_source:  # each expected value right under the actual one
            fields.sort(key=lambda each: (each.lane, order.index(each.slot.field.name)))
        for name, _, slot, n in fields:
            is_raw = slot.field.bits > 64 or channel.memory or (channel.configures and driven)
            form = "hex" if is_raw else "signed" if slot.field.signed else "unsigned"
            pin, signal = channel.pins.get(slot.field.name), found[name].full_name
            is_minor = channel.memory and (slot.field.name in _SIDEBANDS or not pin)
            (shown if n == lane % slot.count and not is_minor else folded).append(
                own(pin, name) if pin else Signal(signal, slot.field.bits, form)
            )
        if not driven and channel is wiring.outputs[-1]:
            shown.append(_signal(found["mismatch"]))
        yield Group(channel.stream.prefix, tuple(shown), _matters(channel, wiring, kind))
        yield Group(f"{channel.stream.prefix}_other_lanes", tuple(folded), False)


def _signed(design: Design) -> set[str]:
    """An FST does not say which signals are signed, so the sources' declarations do."""
    names: set[str] = set()
    for source in design.sources:
        if design.language == VHDL:
            text = Path(source).read_text(errors="replace").lower()
            names.update(re.findall(r"\w+", " ".join(_SIGNED_IN_VHDL.findall(text))))
            continue
        text = re.sub(r"//.*", "", Path(source).read_text(errors="replace"))
        text = re.sub(r"\bfunction\b.*?\bendfunction\b", "", text, flags=re.DOTALL)
        for declared in _SIGNED.findall(text):
            names.update(re.findall(r"[A-Za-z_]\w*", declared))
    return names


def _stages(scope: Any, signed: set[str], lane: int, depth: int = 0) -> Iterator[Group]:
    """A group for each instance. Of a generate loop it takes only the failing lane's copy."""
    variables = [
        each
        for each in scope.vars()
        if each.bitwidth
        and each.name.isidentifier()
        and (each.bitwidth, str(each.var_type)) != (1, "Integer")  # GHDL's has lost its value
        and "Parameter" not in str(each.var_type)
        and not each.name.isupper()
        and not each.name.startswith("unused")
    ]
    signals = (_signal(each, each.name in signed and each.bitwidth > 1) for each in variables)
    name = re.sub(rf"^(.*?{HARNESS}|shell)\.", "", scope.full_name)
    yield Group(name, tuple(signals)[:MOST_SIGNALS_IN_A_STAGE], False)
    children = {child.name: child for child in scope.scopes()}
    for name, child in children.items():
        stem, _, index = name.rstrip("]").partition("[")
        chosen = lane if f"{stem}[{lane}]" in children else 0
        is_code = str(child.scope_type) in ("function", "task", "struct") or name.startswith(
            ("$", "unnamed")
        )
        if depth < DEEPEST_STAGE and not is_code and index in ("", str(chosen)):
            yield from _stages(child, signed, lane, depth + 1)
