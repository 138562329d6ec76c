"""Whether a term holds for every value that a premise allows."""

import time
from dataclasses import dataclass

import numpy as np

from npu_dv.kit.logic.evaluation import Values, evaluate, samples
from npu_dv.kit.logic.solver import Solver
from npu_dv.kit.logic.terms import FALSE, Term, not_
from npu_dv.kit.logic.walking import variables

PROVED, REFUTED, NOT_PROVED = "proved", "refuted", "not proved"
SAMPLES = 2048


@dataclass(frozen=True)
class Verdict:
    result: str
    values: Values | None = None  # of a counterexample
    how: tuple[str, ...] = ()  # what was cut or enumerated; or why it is not proved


def _sampled(condition: Term) -> Values | None:
    drawn = samples(variables(condition), SAMPLES, 1)
    hits = np.flatnonzero(evaluate([condition], drawn)[0])
    return Values({each: int(x[hits[0]]) for each, x in drawn.items()}) if hits.size else None


def witness(condition: Term, seconds: float = 30) -> Values | None:
    """Values that meet a condition, or None if there are none. Raises TimeoutError."""
    if condition is FALSE:
        return None
    verdict = decide(condition, FALSE, seconds)
    if verdict.result == NOT_PROVED:
        raise TimeoutError
    return verdict.values


def decide(given: Term, holds: Term, seconds: float, enumerating: bool = False) -> Verdict:
    failing = given & not_(holds)
    if values := _sampled(failing):
        return Verdict(REFUTED, values)
    solver = Solver(time.process_time() + seconds)
    solver.require(failing)
    if (found := solver.check()) is None:
        return Verdict(NOT_PROVED, how=("time ran out",))
    return Verdict(REFUTED, solver.values(variables(failing))) if found else Verdict(PROVED)
