"""Draws a test's operations under every kind of traffic."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.bench.disturbances import Disturbances, filled, reset_when_full
from npu_dv.kit.bench.draw import Draw
from npu_dv.kit.bench.tests import BULK, COCOTBEXT, Skip, Test
from npu_dv.kit.bench.user_code import blaming, file_of, is_theirs, place_of
from npu_dv.kit.core.errors import BenchError


def draw_case(
    bench: Bench,
    name: str,
    seed: int,
    *,
    small: bool = False,
    aims: Sequence[str] = (),
    thorough: bool = False,
    medium: bool = False,
) -> Case:
    """A full case draws anew for each kind of traffic; a small one deals one draw out among them.

    Raises Skip if the test cannot run on this design.
    """
    test = bench.tests()[name]
    draw = bench.draw_type(
        seed,
        f"{bench.name}.{name}",
        small=small or test.transport != BULK,
        aims=aims,
        thorough=thorough,
    )
    patterns, dealt = bench.traffic(draw), _operations(bench, test, draw)
    if not dealt:
        raise Skip("it yields no operation")
    if draw.small and not medium:
        hands = [dealt[n % len(dealt) :: len(patterns)] for n in range(len(patterns))]
    else:
        hands = [dealt, *(_operations(bench, test, draw) or dealt for _ in patterns[1:])]
    phases = [Phase(hand, traffic) for hand, traffic in zip(hands, patterns, strict=True)]
    # cocotbext-axi's source sends only whole packets, and its drivers keep their own pace.
    if is_ours := test.transport != COCOTBEXT:
        phases = [replace(each, traffic=filled(each.traffic, draw)) for each in phases]
        if bench.design.reset:
            phases.insert(3, reset_when_full(bench, draw, draw.choice(dealt)))
        few = dealt if draw.small else _small_operations(bench, test, draw) or dealt
        around = Disturbances(bench, draw, few, name == next(iter(bench.tests())), medium)
        phases += [*around.long_pauses(), *(around.resets() if bench.design.reset else ())]
    return Case(bench.name, name, seed, tuple(phases), transport=test.transport, timed=is_ours)


def _small_operations(bench: Bench, test: Test, draw: Draw) -> tuple[Any, ...]:
    try:
        small = bench.draw_type(draw.integer(0, 2**62), small=True)
        first = _operations(bench, test, small)
        return first + (_operations(bench, test, small) if len(first) < 20 else ())
    except Skip:  # it has no small form
        return ()


def _operations(bench: Bench, test: Test, draw: Draw) -> tuple[Any, ...]:
    file = file_of(test.generator)

    def guarded() -> Iterator[Any]:
        with blaming("the test raised ", file):
            drawn = test.generator(draw) or ()
            yield from [drawn] if isinstance(drawn, Mapping) else drawn

    try:
        return tuple(bench.completed(guarded(), draw))
    except ValueError as error:
        if not is_theirs(file):
            raise
        raise BenchError(
            f"{place_of(test.generator)}: this test yields a wrong operation: {error}"
        ) from error
