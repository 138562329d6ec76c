"""Guesses from a module's pin names how they form ports. The result is a draft for a person."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

from npu_dv.kit.ports.axi_stream import find_pin
from npu_dv.kit.ports.rtl_types import Module, Pin
from npu_dv.kit.ports.wiring import CLOCK_NAME, RESET_NAME, is_active_low

_HANDSHAKES = {
    "valid": ("valid", "vld", "pvld", "val", "dv"),
    "ready": ("ready", "rdy", "prdy"),
    "stall": ("stall", "busy", "full", "wait"),
    "last": ("last", "eop", "eol"),
    "start": ("start", "go"),
    "done": ("done", "finished", "finish"),
    "enable": ("en", "ena", "enable"),
}
_ROLES = {word: role for role, words in _HANDSHAKES.items() for word in words}
_NOISE = {"i", "o", "ni", "no", "n", "in", "out"}
_SETTING = {"cfg", "config", "mode", "conf", "reg", "csr", "param", "op"}
_RESTING = {"clear", "clr", "flush", "test", "testmode", "scan", "bist", "dft", "bypass", "pwrbus"}
_STREAM_SIGNALS = ("tvalid", "tready", "tdata", "tlast", "tkeep", "tstrb", "tid", "tdest", "tuser")
_INTERRUPT = {"irq", "interrupt", "intr"}
# The signal that tells each kind, its direction on a manager, and all its signals
_MEMORIES = {
    "Axi4": (
        "a[rw]_?(?:bits_)?addr",
        "output",
        r"(a[rw]|[wbr])_?(bits_)?(addr|id|len|size|burst|lock|cache|prot|qos|region|user|atop|data"
        r"|strb|last|resp|valid|ready)",
    ),
    "Obi": ("gnt", "input", r"req|gnt|addr|we|be|[rw]data|r_?valid|rready|err|[ar]id|prot|memtype"),
}
_BUSES = {
    "AxiLite": (
        "awvalid",
        r"(a[wr](addr|prot|valid|ready)|[wr](data|valid|ready)|wstrb|[br]resp|b(valid|ready))",
    ),
    "Apb": ("penable", r"p(sel|enable|write|addr|wdata|strb|prot|rdata|ready|slverr)"),
}


@dataclass
class PortGuess:
    name: str
    is_input: bool
    stem: frozenset[str] = frozenset()
    prefix: str | None = None  # of an AXI-Stream
    has_keep: bool = False
    options: dict[str, object] = field(default_factory=dict)
    pins: dict[str, Pin] = field(default_factory=dict)  # by the text that a field gives for each


@dataclass
class Guess:
    clocks: list[str] = field(default_factory=list)
    resets: dict[str, bool] = field(default_factory=dict)  # whether each is active low
    enable: str | None = None
    ports: list[PortGuess] = field(default_factory=list)
    buses: list[tuple[str, str]] = field(default_factory=list)  # kind and prefix
    memories: list[tuple[str, str | list[str]]] = field(default_factory=list)  # likewise
    interrupts: list[str] = field(default_factory=list)
    settings: list[Pin] = field(default_factory=list)
    tied: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    @property
    def needs_driver(self) -> bool:
        return bool(self.memories or (self.interrupts and not self.ports))


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _role(pin: Pin) -> str:
    words = words_of(pin.name)
    return (
        next((_ROLES[n] for n in reversed(words) if n in _ROLES), "") if pin.type.bits == 1 else ""
    )


def _stem(pin: Pin) -> frozenset[str]:
    """`in` and `out` say nothing that the pin's direction does not."""
    return frozenset(words_of(pin.name)) - _NOISE - _ROLES.keys()


def _polarity(pin: Pin, *, inverted: bool = False) -> str:
    return "!" * ((words_of(pin.name)[-1] in ("n", "ni", "no")) != inverted) + pin.name


def guess_ports(module: Module) -> Guess:
    guess, left = Guess(), {n: pin for n, pin in module.pins.items() if pin.direction != "shared"}
    for name, pin in list(left.items()):
        if pin.direction == "input" and pin.type.bits == 1:
            if CLOCK_NAME.search(name) and _role(pin) != "enable":
                guess.clocks.append(left.pop(name).name)
            elif reset := RESET_NAME.search(name):
                guess.resets[left.pop(name).name] = is_active_low(reset)
            elif set(words_of(name)) & _RESTING:
                guess.tied.append(left.pop(name).name)
    _memories(left, guess)
    _buses(module, left, guess)
    if guess.memories or guess.buses:
        for name, pin in list(left.items()):
            if (pin.direction, pin.type.bits) == ("output", 1) and set(words_of(name)) & _INTERRUPT:
                guess.interrupts.append(_polarity(left.pop(name)))
    _streams(module, left, guess)
    _channels(left, guess)
    _handshakes(left, guess)
    if not guess.needs_driver:
        guess.unchecked += [each.removeprefix("!") for each in guess.interrupts]
        guess.interrupts.clear()
    for is_input in (True, False):
        if not guess.needs_driver and not any(port.is_input == is_input for port in guess.ports):
            _without_handshake(left, guess, is_input)
    # A port takes a stranger only while it has no pins, so those named after a port go first.
    for pin in sorted(left.values(), key=lambda each: _namesake(each, guess) is None):
        _place(pin, guess)
    return guess


def _prefixes(left: Mapping[str, Pin], signal: str) -> list[tuple[str, Pin]]:
    found = ((re.fullmatch(rf"(?i)(.*?)[_.]?{signal}(_[io])?", n), pin) for n, pin in left.items())
    return [(match[1], pin) for match, pin in found if match]


def _memories(left: dict[str, Pin], guess: Guess) -> None:
    requests, responses = (
        [
            name
            for name, pin in left.items()
            if pin.direction == direction and {f"ar_{signal}", f"aw_{signal}"} & {*pin.type.members}
        ]
        for direction, signal in (("output", "valid"), ("input", "ready"))
    )
    for pair in zip(requests, responses, strict=False):
        guess.memories.append(("Axi4", [left.pop(name).name for name in pair]))
    for kind, (telling, direction, signals) in _MEMORIES.items():
        for prefix, pin in _prefixes(left, telling):
            if pin.direction == direction and pin.name in left:
                pattern = re.compile(rf"(?i){re.escape(prefix)}[_.]?({signals})(_[io])?")
                names = list(filter(pattern.fullmatch, left))
                if kind == "Axi4" or any("rvalid" in each.lower() for each in names):
                    guess.memories.append((kind, prefix))
                    for name in names:
                        del left[name]


def _buses(module: Module, left: dict[str, Pin], guess: Guess) -> None:
    for kind, (telling, signals) in _BUSES.items():
        for prefix, pin in _prefixes(left, telling):
            if pin.direction != "output":
                guess.buses.append((kind, prefix))
                for name in [
                    n
                    for n in left
                    if re.fullmatch(rf"(?i){re.escape(prefix)}[_.]?{signals}(_[io])?", n)
                ]:
                    del left[name]


def _streams(module: Module, left: dict[str, Pin], guess: Guess) -> None:
    for prefix, valid in _prefixes(left, "tvalid"):
        port = PortGuess("_".join(words_of(prefix)), _is_input(valid), prefix=prefix)
        for signal in _STREAM_SIGNALS:
            pin = left.pop(find_pin(module, prefix, signal) or "", None)
            port.has_keep |= bool(pin) and signal == "tkeep"
            if pin and signal in ("tdata", "tid", "tdest", "tuser"):
                port.pins[signal] = pin
        guess.ports.append(port)


def _channels(left: dict[str, Pin], guess: Guess) -> None:
    """Catapult's `z`, `vz` and `lz`: the one that goes the data's way is the valid."""
    for prefix, data in _prefixes(left, "_z"):
        if {f"{prefix}_vz", f"{prefix}_lz"} <= left.keys():
            pair = (left.pop(f"{prefix}_{each}") for each in ("vz", "lz"))
            valid, ready = sorted(pair, key=lambda pin: pin.direction != data.direction)
            port = PortGuess(prefix.removesuffix("_rsc"), _is_input(data), _stem(data))
            port.options = {"valid": valid.name, "ready": ready.name}
            guess.ports.append(port)


def _is_input(pin: Pin) -> bool:
    """An interface without a modport has only its name to go by."""
    outward = {"o", "out", "m", "pop", "source", "master", "output"} & set(words_of(pin.name))
    return pin.direction == "input" if pin.direction else not outward


def _handshakes(left: dict[str, Pin], guess: Guess) -> None:
    for pin in [each for each in left.values() if _role(each) in ("valid", "start", "done")]:
        role, is_input = _role(pin), _is_input(pin)
        if (
            role == "done"
            and not any(_role(each) == "start" for each in left.values())
            and not any("start" in n.options for n in guess.ports)
        ):
            role = "valid"
        if role != ("done" if is_input else "start"):
            name = "_".join(n for n in words_of(pin.name) if n in _stem(pin))
            guess.ports.append(
                PortGuess(name, is_input, _stem(pin), options={role: _polarity(pin)})
            )
            del left[pin.name]
    for port in (each for each in guess.ports if each.prefix is None):
        for pin in [each for each in left.values() if _stem(each) == port.stem]:
            role, same_way = _role(pin), _is_input(pin) == port.is_input
            if (
                role in ("ready", "stall")
                and not (same_way and pin.direction)
                and "done" not in port.options
            ):
                if "ready" not in port.options:
                    port.options["ready"] = _polarity(left.pop(pin.name), inverted=role == "stall")
            elif role == "last" and same_way:
                port.options["last"] = _polarity(left.pop(pin.name))
    if not any("done" in port.options for port in guess.ports):
        for port in (each for each in guess.ports if "start" in each.options):
            port.options["valid"] = port.options.pop("start")


def _without_handshake(left: dict[str, Pin], guess: Guess, is_input: bool) -> None:
    port = PortGuess("", is_input, options={} if is_input else {"latency": int(bool(guess.clocks))})
    guess.ports.append(port)
    for pin in [
        each for each in left.values() if is_input and _is_input(each) and each.type.bits == 1
    ]:
        words = set(words_of(pin.name))
        if words & {"ce", "cen", "clken"} or (words & {"clk", "clock"} and _role(pin) == "enable"):
            guess.enable = _polarity(left.pop(pin.name))
        elif _role(pin) == "enable" and "valid" not in port.options:
            port.options["valid"] = _polarity(left.pop(pin.name))
        elif _role(pin) == "enable":  # as a rule, the first one's copy for a later stage
            delayed = cast(dict[str, int], port.options.setdefault("delayed", {}))
            delayed[left.pop(pin.name).name] = len(delayed) + 1
    if not is_input:
        stages = (cast(dict[str, int], each.options.get("delayed", {})) for each in guess.ports)
        port.options["latency"] = int(bool(guess.clocks)) + max(map(len, stages))


def _side(pin: Pin, guess: Guess) -> list[PortGuess]:
    return [port for port in guess.ports if port.is_input == _is_input(pin) and port.prefix is None]


def _namesake(pin: Pin, guess: Guess) -> PortGuess | None:
    alike = (port for port in _side(pin, guess) if port.stem <= set(words_of(pin.name)))
    return max(alike, key=lambda port: len(port.stem), default=None)


def _place(pin: Pin, guess: Guess) -> None:
    is_input, words = _is_input(pin), set(words_of(pin.name))
    side, alike = _side(pin, guess), _namesake(pin, guess)
    if is_input and words & _SETTING and not (alike and alike.stem):
        guess.settings.append(pin)
    elif port := alike or next((each for each in side if not each.pins), None):
        port.pins[pin.name] = pin
    elif is_input:
        guess.settings.append(pin)
    else:
        guess.unchecked.append(pin.name)
