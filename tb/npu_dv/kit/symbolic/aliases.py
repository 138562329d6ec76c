"""Values that are not known, and that therefore no result may depend on.

Some arrays share memory in numpy but not here, such as a view of another type. A write to one
makes the others unknown.
"""

from typing import Any

import numpy as np

from npu_dv.kit.logic.terms import Term, fresh
from npu_dv.kit.symbolic.dtypes import limits
from npu_dv.kit.symbolic.refusal import CannotFollowError
from npu_dv.kit.symbolic.ways import current, is_following
from npu_models.numerics.arrays import Array


def unknown(dtype: np.dtype[Any], construct: str, remedy: str) -> Term:
    error = CannotFollowError(construct, remedy)
    made = (n for n, old in current().unknowns.items() if str(old) == str(error))
    ends = limits(dtype) or (0, 1)
    term = next((n for n in made if (n.lo, n.hi) == ends), None)
    term = fresh("unknown", *ends) if term is None else term
    current().unknowns[term] = error
    return term


def _memory(terms: Array) -> Array:
    while isinstance(terms.base, np.ndarray):
        terms = terms.base
    return terms


def entangle(*arrays: Any) -> None:
    if not is_following():
        return
    aliases, members = current().aliases, dict[int, Any]()
    for each in arrays:
        own = _memory(each.terms)
        members |= {id(n[0]): n for n in aliases.get(id(own), [(own, each.dtype)])}
    aliases |= {each: list(members.values()) for each in members}


def written(terms: Array) -> None:
    own = _memory(terms)
    for memory, dtype in current().aliases.get(id(own), ()):
        if memory is not own:
            memory[...] = unknown(
                dtype, "a write to an array that is also read by another name", "write to a .copy()"
            )
