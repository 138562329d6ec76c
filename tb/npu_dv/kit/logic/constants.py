"""Which terms have one value, for all that a premise allows."""

import time
from collections.abc import Sequence

from npu_dv.kit.logic.deciding import SAMPLES, witness
from npu_dv.kit.logic.evaluation import evaluate, samples
from npu_dv.kit.logic.terms import Term, any_of, ne
from npu_dv.kit.logic.walking import variables


def constants_among(terms: Sequence[Term], given: Term, seconds: float) -> dict[Term, int]:
    """Each with its value. None, if time runs out."""
    deadline = time.process_time() + seconds
    met, *columns = evaluate([given, *terms], samples(variables(given, *terms), SAMPLES, 1))
    seen = {term: set(x[met != 0].tolist()) for term, x in zip(terms, columns, strict=True)}
    found = {term: min(values, default=term.lo) for term, values in seen.items() if len(values) < 2}
    try:
        while values := witness(
            given & any_of(*map(ne, found, found.values())), deadline - time.process_time()
        ):
            pairs = zip(found.items(), values.all(list(found)), strict=True)
            found = {term: value for (term, value), now in pairs if now == value}
    except TimeoutError:
        return {}
    return found
