"""Flags that only the design can set. A driver's operation runs until it would clear one."""

from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np

from npu_dv.kit.ports.register_map import CLEARED, Part, RegisterMap, Word
from npu_dv.kit.ports.register_plan import is_passive, is_steady, may_write


class _Tried(BaseException):
    """Ends the driver, whatever it catches."""


def flags_of(registers: RegisterMap) -> list[tuple[Word, Part]]:
    return [
        (word, part)
        for word in registers.words
        if (may_write(word) or is_passive(word)) and not any(map(_is_lost, word.parts))
        for part in word.parts
        if part.access in CLEARED and part.tested and part.readable
    ]


def _is_lost(part: Part) -> bool:
    """What the driver has set here cannot be written back."""
    return part.access in ("rw", "wo") and not is_steady(part)


async def check_clearing(host: Any, operate: Callable[[], Awaitable[Any]]) -> None:
    async def try_flags(cleared: list[Part]) -> None:
        flags = flags_of(host.register_map)
        tried = [await _was_tried(host, word, part, not part.volatile) for word, part in flags]
        # A volatile flag may be raised again at once, but a driver would not then clear it.
        for word, part in flags:
            if part.volatile and part in cleared:
                await _was_tried(host, word, part, True)
        if any(tried):
            raise _Tried

    host.before_clearing = try_flags
    try:
        await operate()
        await try_flags([])
    except _Tried:
        pass
    finally:
        host.before_clearing = None


async def _was_tried(host: Any, word: Word, part: Part, must_clear: bool) -> bool:
    mask, label = word.mask(part), f"{part.name} at {word.address:#x}"
    low = (mask & -mask).bit_length() - 1

    async def read() -> int:
        ((data, response),) = await host.bus_read([word.address])
        host.require_okay(response, f"the read of {label}")
        return int(data)

    if not (raised := (held := await read()) & mask):
        return False
    kept = word.mask(*(each for each in word.parts if each.access == "rw" and is_steady(each)))
    idle = word.data({each: each.idle for each in word.parts}) & ~kept | held & kept
    steps = [("a read", None, raised), ("a write that should leave it", idle, raised)]
    steps += [("a write that should clear it", idle ^ raised, 0)] * must_clear
    for step, data, expected in steps:
        if data is not None:
            (response,) = await host.bus_write([(word.address, data, word.strobes())])
            host.require_okay(response, f"the write to {label}")
        if (found := await read() & raised) != expected:
            told = f"{label} ({part.access}) reads {found >> low:#x} after {step}"
            lines = [f"{told}, expected {expected >> low:#x}"]
            remedy = "give it tested=False" if part.volatile else "mark it volatile"
            lines += [f"if the design raises it again by itself, {remedy}"] * (not expected)
            host.fail("register access", *lines)
        host.compare(
            part.name, np.array([found >> low], object), np.array([expected >> low], object)
        )
    return True
