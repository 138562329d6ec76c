"""Terms on numbers: many at once, seeded samples, and one counterexample."""

import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.terms import Term
from npu_dv.kit.logic.walking import ordered
from npu_models.numerics.arrays import Array


def dtype_of(term: Term) -> Any:
    return np.int64 if term.signed_bits <= 64 else object


def evaluate(roots: Sequence[Term], given: Mapping[Term, Any]) -> list[Array]:
    """Each has the length of the longest given. A variable that is not given is nearest to 0."""
    count = max((np.size(each) for each in given.values()), default=1)
    order, kept = ordered(*roots, stopping=given), set(roots)
    last_use = {argument: term for term in order for argument in term.args if term not in given}
    found: dict[Term, Array] = {}
    for term in order:
        if term in given:
            found[term] = np.atleast_1d(np.asarray(given[term], dtype_of(term)))
            continue
        args = [found[each] for each in term.args]
        if not term.kind.lower and any(dtype_of(n) is object for n in (term, *term.args)):
            args = [each.astype(object) for each in args]
        result = term.kind.evaluate(term, *args)
        result = result.astype(np.int64) if getattr(result, "dtype", None) == np.bool_ else result
        found[term] = np.atleast_1d(np.asarray(result, dtype_of(term)))
        for each in term.args:
            if last_use[each] is term and each not in kept:
                found.pop(each, None)
    return [np.broadcast_to(found[each], count) for each in roots]


def samples(variables: Iterable[Term], count: int, seed: int) -> dict[Term, Array]:
    """Of every size, with the ends and the powers of two among them."""
    rng = np.random.default_rng(seed)
    return {each: _drawn(each, count, rng) for each in variables}


def _drawn(variable: Term, count: int, rng: np.random.Generator) -> Array:
    lo, hi, bits = variable.lo, variable.hi, variable.signed_bits
    if bits <= 62:
        even = rng.integers(lo, hi + 1, count)
    else:
        wide = random.Random(int(rng.integers(2**62)))
        even = np.array([wide.randint(lo, hi) for _ in range(count)], object)
    shifts, steps, style = (
        rng.integers(*ends, count).astype(even.dtype) for ends in ((0, bits), (-1, 2), (0, 8))
    )
    power = (np.where(even < 0, -1, 1).astype(even.dtype) << shifts) + steps
    end = np.array([lo, hi], even.dtype)[rng.integers(0, 2, count)] + steps
    drawn = np.select([style < 4, style < 6, style < 7], [even, even >> shifts, power], end)
    return np.clip(drawn, lo, hi).astype(dtype_of(variable))


class Values:
    """A number for each variable."""

    def __init__(self, numbers: Mapping[Term, int]) -> None:
        self.numbers = dict(numbers)

    def __getitem__(self, term: Term | int) -> int:
        return self.all([term])[0] if isinstance(term, Term) else term

    def all(self, roots: Sequence[Term]) -> list[int]:
        needed = {n: self.numbers[n] for n in ordered(*roots) if n in self.numbers}
        return [int(each[0]) for each in evaluate(roots, needed)]

    def of(self, x: Any) -> Any:
        """The same structure with numbers. What has `terms` and a `dtype` becomes an array."""
        if isinstance(x, Term):
            return self[x]
        if isinstance(x, Mapping):
            return {name: self.of(each) for name, each in x.items()}
        if isinstance(x, list | tuple):
            return (tuple if isinstance(x, tuple) else list)(map(self.of, x))
        if not hasattr(x, "terms"):
            return x
        numbers = np.array(self.all(list(x.terms.flat)), object).reshape(x.terms.shape)
        if x.dtype.kind in "biuO":
            return numbers.astype(x.dtype)
        return numbers.astype(f"u{x.dtype.itemsize}").view(x.dtype)  # a float's term is its bits

    def __repr__(self) -> str:
        named = (n for n in self.numbers.items() if n[0].kind is kinds.VARIABLE)
        return " ".join(f"{term.detail[0]}={number}" for term, number in named)
