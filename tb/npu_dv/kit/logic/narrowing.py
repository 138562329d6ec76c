"""Strips a goal of what cannot matter to it, so that one lane's goal is the same as another's."""

from collections import defaultdict

import numpy as np

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.evaluation import evaluate
from npu_dv.kit.logic.terms import Term, all_of
from npu_dv.kit.logic.walking import conjuncts, ordered, substituted, variables

MOST_TRIED, FEW = 4096, 32  # values of a variable: under a condition, and under none


def narrowed(given: Term, holds: Term) -> tuple[Term, Term]:
    """A goal that is true if, and for a premise that can be met only if, this one is."""
    supports = {each: set(variables(each)) for each in conjuncts(given)}
    alone: dict[Term, list[Term]] = defaultdict(list)
    alone |= {each: [] for each in variables(holds) if 1 < each.hi - each.lo < FEW}
    for condition, support in supports.items():
        for only in support if len(support) == 1 else ():
            alone[only].append(condition)
    for variable, conditions in alone.items():
        if variable.hi - variable.lo < MOST_TRIED:
            holds = _folded(holds, variable, all_of(*conditions))
    reached, kept = set(variables(holds)), set[Term]()
    while more := [n for n, own in supports.items() if n not in kept and own & reached]:
        kept.update(more)
        reached.update(*(supports[each] for each in more))
    return all_of(*(each for each in supports if each in kept)), holds


def _folded(holds: Term, variable: Term, condition: Term) -> Term:
    """With a constant for whatever depends on the variable alone, and cannot vary."""
    own = {variable: True}
    for term in ordered(holds):
        if term.args and all(n in own or n.kind is kinds.CONSTANT for n in term.args):
            own[term] = True
    values = np.array(range(variable.lo, variable.hi + 1), object)
    met, *results = evaluate([condition, *own], {variable: values})
    allowed = {term: set(x[met != 0].tolist()) for term, x in zip(own, results, strict=True)}
    return substituted([holds], {n: x.pop() for n, x in allowed.items() if len(x) == 1})[0]
