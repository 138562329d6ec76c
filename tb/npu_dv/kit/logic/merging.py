"""Rewrites a term by equalities that are first guessed from samples, and then proved.

A solver that must also see through a register file takes far longer over the arithmetic behind it.
"""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from npu_dv.kit.logic.deciding import PROVED, decide
from npu_dv.kit.logic.evaluation import evaluate, samples
from npu_dv.kit.logic.terms import TRUE, Term, eq, fresh
from npu_dv.kit.logic.walking import digest, ordered, substituted, variables

_SAMPLES, _SECONDS = 256, 3
_IS_PROVED: dict[str, bool] = {}


def _look_alike(x: Term, known: Sequence[Term]) -> Iterator[tuple[Term, Term]]:
    """Each part of x, innermost first, with a known term that it equals on all samples."""
    parts = ordered(x)
    numbers = evaluate([*known, *parts], samples(variables(x, *known), _SAMPLES, 1))
    for part, own in zip(parts, numbers[len(known) :], strict=True):
        for each, others in zip(known, numbers, strict=False):
            if own[0] == others[0] and np.array_equal(own, others):
                yield part, each


def _is_proved(holds: Term, deadline: float) -> bool:
    if (key := digest(holds)) not in _IS_PROVED:
        seconds = min(_SECONDS, deadline - time.process_time())
        _IS_PROVED[key] = decide(TRUE, holds, seconds).result == PROVED
    return _IS_PROVED[key]


def in_terms_of(x: Term, known: Sequence[Term], deadline: float) -> Term:
    """An equal term, which has a known one in place of each part that is equal to it."""
    pairs = _look_alike(x, known)
    return substituted([x], {a: b for a, b in pairs if _is_proved(eq(a, b), deadline)})[0]


def innermost(x: Term, deadline: float) -> Term:
    """The first part of x that the rest only passes on, whatever it is."""
    for part, _ in _look_alike(x, [x]):
        anything = fresh("part", part.lo, part.hi)
        if _is_proved(eq(substituted([x], {part: anything})[0], anything), deadline):
            return part
    return x
