"""Puts a mismatch into words: where, from what, and what would account for it."""

import itertools
from collections.abc import Iterable

import numpy as np

from npu_dv.kit.check.comparison import Comparison
from npu_dv.kit.check.patterns import common_traits, mismatch_map
from npu_dv.kit.core.failure import Failure

MOST_WITNESSES = 12
EXPLAINS = "explains every difference: "


def describe(comparison: Comparison, others: Iterable[Comparison] = ()) -> Failure:
    """The first wrong beat of a comparison that has one. `others` help to rule suspects out."""
    expected, beat = comparison.expected, int(np.argmax(comparison.wrong_beats))
    cycle = int(comparison.beats.cycle[beat])
    where = f"output beat {comparison.first_beat + beat}, cycle {cycle}"
    if not comparison.wrong_lanes[beat].any():
        kind, cause = _framing_error(comparison, beat)
        return Failure(kind, (f"{expected.name}: {cause} at {where}",), cycle, layer=expected.layer)
    if expected.render:
        wanted, got = expected.render(expected.values), expected.render(comparison.actual)
        lines = (
            f"{expected.name} is wrong at {where}",
            f"  expected {wanted}",
            f"  got      {got}",
        )
        return Failure("wrong reply", lines, cycle)
    return wrong_values(comparison, others, f"lane {comparison.first_wrong[1]}, {where}", cycle)


def wrong_values(
    comparison: Comparison, others: Iterable[Comparison], where: str, cycle: int
) -> Failure:
    expected, origin = comparison.expected, comparison.expected.origin
    beat, lane, index = comparison.first_wrong
    should_fault = expected.faults[index]
    faulted = comparison.faults[beat, lane]
    told = origin.told if origin else lambda values, place: str(values[place])
    actual = comparison.typed if expected.rule else comparison.actual
    wanted = "a fault" if should_fault else told(expected.values, index)
    got = "a fault" if faulted else told(actual, index)
    steps = [f"{name}={value!s}" for name, value in (origin.steps(index) if origin else {}).items()]

    wrong, live = int(comparison.wrong_lanes.sum()), int((comparison.places >= 0).sum())
    lines = [
        f"{expected.name}: {wrong} of {live} values differ; first at {list(index)}, {where}",
        f"  {' '.join(steps)}{'    ' * bool(steps)}expected {wanted}, got {got}",
    ]
    if expected.rule:
        lines.append(f"under {expected.rule}: {expected.rule.findings(expected.values, actual)}")
    if traits := common_traits(comparison):
        lines.append(f"all {wrong} are {'; '.join(traits)}")
    if culprits := _culprits(comparison, others):
        lines.append(f"{EXPLAINS}{'; or '.join(culprits)}")
    return Failure(
        "wrong fault" if should_fault or faulted else "wrong value",
        (*lines, *mismatch_map(comparison)),
        cycle,
        subject=origin.name if origin else "",
        layer=expected.layer,
        lane=lane,
    )


def _culprits(comparison: Comparison, others: Iterable[Comparison]) -> list[str]:
    """The suspects that give exactly what the design gave, in right values and wrong alike."""
    culprits = [told for told, fits in _verdicts(comparison).items() if fits]
    # In a model, the layers after a wrong one were given wrong inputs, so they can tell nothing.
    witnesses = (each for each in others if each.expected.origin and each.expected.layer is None)
    witnesses = (each for each in witnesses if _subject(each) == _subject(comparison))
    for witness in itertools.islice(witnesses, MOST_WITNESSES if culprits else 0):
        verdicts = _verdicts(witness)
        culprits = [told for told in culprits if verdicts.get(told, not witness.wrong_lanes.any())]
    return culprits


def _subject(comparison: Comparison) -> str:
    return comparison.expected.origin.name if comparison.expected.origin else ""


def _verdicts(comparison: Comparison) -> dict[str, bool]:
    origin = comparison.expected.origin
    if origin is None or comparison.expected.rule:
        return {}
    flags_right = not (comparison.wrong_lanes & comparison.faults).any()
    judged = comparison.tensor((comparison.places >= 0) & ~comparison.faults)
    flags_right &= not (judged & comparison.expected.faults).any()
    actual, verdicts = comparison.actual[judged], dict[str, bool]()
    for told, result in origin.suspects():
        theirs = np.ma.atleast_1d(result)[judged]
        fits = flags_right and theirs.count() > 0 and (theirs == actual).all()
        verdicts[told] = verdicts.get(told) or fits
    return verdicts


def _framing_error(comparison: Comparison, beat: int) -> tuple[str, str]:
    if comparison.keep_wrong[beat]:
        got = "".join("01"[int(bit)] for bit in comparison.beats.keep[beat][::-1])
        return (
            "wrong tkeep",
            f"tkeep is {got} for {(comparison.places[beat] >= 0).sum()} live lanes",
        )
    if comparison.last_wrong[beat]:
        early = comparison.beats.last[beat]
        return "wrong tlast", "tlast comes early" if early else "tlast is missing"
    if not comparison.faults[beat].any():
        return "stale byte", "a byte that tkeep marks dead is not zero"
    return "wrong fault", "a dead lane reports a fault"
