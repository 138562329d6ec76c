"""Puts long sums in one order. A solver cannot see that an adder tree and a loop add the same."""

from collections import Counter
from functools import cache

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.evaluation import evaluate, samples
from npu_dv.kit.logic.terms import FALSE, TRUE, Term, wrap
from npu_dv.kit.logic.walking import ordered, rebuilt, variables

FEWEST_ADDENDS = 4
_SAMPLES = 32


def _addends(term: Term, bits: int) -> list[tuple[Term, int]]:
    """Each with its factor; none if it is no sum. Only these low bits count, unless that is 0."""
    kind, args = term.kind, term.args
    if kind in (kinds.ADD, kinds.SUBTRACT):
        return [(args[0], 1), (args[1], 1 if kind is kinds.ADD else -1)]
    if kind is kinds.MULTIPLY and args[1].value is not None:
        return [(args[0], args[1].lo)]
    if kind is kinds.JOIN and args[1] is FALSE:
        return [(args[0], 1 << term.detail[0])]
    if kind is kinds.INVERT:
        return [(args[0], -1), (TRUE, -1)]
    return [(args[0], 1)] if kind is kinds.WRAP and 0 < bits <= term.detail[0] else []


def with_sums_in_order(root: Term) -> Term:
    """An equal term. Addends go by their values, so that equal ones meet whatever their form."""
    order = ordered(root)
    columns = evaluate(order, samples(variables(root), _SAMPLES, 1))
    values = {term: column.tolist() for term, column in zip(order, columns, strict=True)}

    @cache
    def factors(term: Term, bits: int) -> Counter[Term]:
        if term.value is not None:
            return Counter({TRUE: term.lo})
        found = Counter({} if (parts := _addends(term, bits)) else {term: 1})
        for part, factor in parts:
            found.update({inner: factor * own for inner, own in factors(part, bits).items()})
        return found

    @cache
    def changed(term: Term) -> Term:
        bits = term.detail[0] if term.kind is kinds.WRAP else 0
        addends = Counter(factors(term, bits))
        total = addends.pop(TRUE, 0)
        if len(addends) < FEWEST_ADDENDS:
            return rebuilt(term, tuple(map(changed, term.args))) if term.args else term
        result = FALSE
        for each in sorted(addends, key=values.__getitem__):
            result += changed(each) * (wrap(addends[each], bits, True) if bits else addends[each])
        return wrap(result + wrap(total, bits, True), *term.detail) if bits else result + total

    return changed(root)
