"""Finds the few mutants that fail a case, without a run for each of the others."""

import math
from collections.abc import Awaitable, Callable, Sequence

from npu_dv.kit.core.failure import Failure

# Plays so many of the case's phases, or all, with these mutants on at once
Trial = Callable[[Sequence[int], int | None], Awaitable[Failure | None]]


async def sifted(mutants: Sequence[int], trial: Trial, *, together: bool) -> dict[int, Failure]:
    """Those that fail the whole case alone; or just 0, if the design does so without any.

    A group that passes has none of them, unless one of its faults hides another.
    """
    killed: dict[int, Failure] = {}
    groups = [list(mutants)] if together else [[each] for each in mutants]
    sound = 0 if together else math.inf  # phases that the design is known to pass
    if not together and (failure := await trial((), None)):
        return {0: failure}
    while groups:
        if not (failure := await trial(group := groups.pop(), None)):
            continue
        phases = None if failure.phase is None else failure.phase + 1
        if not group:
            return {0: failure}
        if (phases or math.inf) > sound:
            if await trial((), phases) and (own := await trial((), None)):
                return {0: own}
            sound = phases or math.inf
        if len(group) < 2:
            killed |= dict.fromkeys(group, failure)
            continue
        suspects = await _suspects(group, trial, phases)
        others = [each for each in group if each not in suspects]
        groups += [others, *([each] for each in suspects)]
    return killed


async def _suspects(failing: Sequence[int], trial: Trial, phases: int | None) -> list[int]:
    if len(failing) == 1:
        return list(failing)
    first, second = _halves(failing)
    if not await trial(first, phases):
        return await _suspects(second, trial, phases)
    found = await _suspects(first, trial, phases)
    return found + (await _suspects(second, trial, phases) if await trial(second, phases) else [])


def _halves(group: Sequence[int]) -> list[list[int]]:
    return [list(group[::2]), list(group[1::2])]
