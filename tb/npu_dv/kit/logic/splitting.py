"""Splits a goal into cases, in each of which the two sides' products are simply the same."""

from collections.abc import Iterator

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.sharing import EASY, HARD, cost, hard_terms
from npu_dv.kit.logic.terms import TRUE, Term, not_
from npu_dv.kit.logic.walking import conjuncts, ordered, substituted

DEEPEST = 2


def cases(given: Term, holds: Term, depth: int = DEEPEST) -> Iterator[tuple[Term, Term, Term]]:
    """Each is a premise that samples may meet, a further one, and a conclusion."""
    is_flag = holds.kind is kinds.EQUAL and all(each.is_truth for each in holds.args)
    if is_flag and hard_terms(holds.args[1]):
        # Each cause apart, as what follows a fault means nothing
        flag, wanted = holds.args
        for cause in conjuncts(wanted, kinds.OR):
            yield given, cause, flag
            given &= not_(cause)
        yield given, TRUE, not_(flag)
    elif depth and (choice := _choice_of_products(holds)) is not None:
        for value, premise in enumerate((not_(choice), choice)):
            yield from cases(given & premise, substituted([holds], {choice: value})[0], depth - 1)
    else:
        yield given, TRUE, holds


def _choice_of_products(holds: Term) -> Term | None:
    """The condition of a choice between two products, for which hardware has one multiplier."""
    within: dict[Term, frozenset[Term]] = {}
    for term in ordered(holds):
        own = [term] if term.kind in HARD and cost(term) > EASY else []
        within[term] = frozenset(own).union(*(within[each] for each in term.args))
        if term.kind is kinds.ITE:
            condition, then, otherwise = term.args
            if within[then] - within[otherwise] and within[otherwise] - within[then]:
                return condition
    return None
