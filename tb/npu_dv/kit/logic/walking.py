"""Walks over terms, without recursion, as a pipeline's may be deep."""

import hashlib
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

import numpy as np

from npu_dv.kit.logic import kinds, terms
from npu_dv.kit.logic.terms import Term

_BUILDERS: dict[kinds.Kind, Callable[..., Term]] = {
    kinds.ADD: terms.add,
    kinds.SUBTRACT: terms.subtract,
    kinds.MULTIPLY: terms.multiply,
    kinds.DIVIDE: terms.divide,
    kinds.REMAINDER: terms.remainder,
    kinds.AND: terms.and_,
    kinds.OR: terms.or_,
    kinds.XOR: terms.xor,
    kinds.INVERT: Term.__invert__,
    kinds.SHIFT_LEFT: terms.shift_left,
    kinds.SHIFT_RIGHT: terms.shift_right,
    kinds.DROP: terms.shift_right,
    kinds.WRAP: terms.wrap,
    kinds.JOIN: terms.join,
    kinds.LESS: terms.lt,
    kinds.EQUAL: terms.eq,
    kinds.ITE: terms.ite,
    kinds.SELECT: lambda index, *options: terms.select(index, options),
}


def ordered(*roots: Term, stopping: Container[Term] = ()) -> list[Term]:
    """Each term once, after its arguments. Those of a term in `stopping` are left out."""
    found: list[Term] = []
    seen: set[Term] = set()
    pending = [(each, False) for each in reversed(roots)]
    while pending:
        term, is_ready = pending.pop()
        if is_ready:
            found.append(term)
        elif term not in seen:
            seen.add(term)
            pending.append((term, True))
            if term not in stopping:
                pending += [(each, False) for each in reversed(term.args) if each not in seen]
    return found


def variables(*roots: Term) -> list[Term]:
    return [each for each in ordered(*roots) if each.kind is kinds.VARIABLE]


def conjuncts(condition: Term, kind: kinds.Kind = kinds.AND) -> list[Term]:
    """With OR, the disjuncts."""
    found, pending = {}, [condition]
    while pending:
        term = pending.pop()
        if term.kind is kind and all(each.is_truth for each in term.args):
            pending += reversed(term.args)
        elif term is not terms.constant(kind is kinds.AND):
            found[term] = True
    return list(found)


def substituted(roots: Sequence[Term], changes: Mapping[Term, Term | int]) -> list[Term]:
    made = {old: terms.constant(new) for old, new in changes.items()}
    for term in ordered(*roots, stopping=changes):
        if term not in made:
            args = tuple(made[each] for each in term.args)
            made[term] = rebuilt(term, args)
    return [made[each] for each in roots]


def rebuilt(term: Term, args: tuple[Term, ...]) -> Term:
    if args == term.args:
        return term
    if builder := _BUILDERS.get(term.kind):
        return builder(*args, *term.detail)
    if all(each.kind is kinds.CONSTANT for each in args):
        numbers = (np.array([n.lo], np.int64 if n.signed_bits <= 64 else object) for n in args)
        return terms.constant(np.ravel(term.kind.evaluate(term, *numbers))[0])
    return terms.node(term.kind, args, term.lo, term.hi, term.detail)


def digest(*roots: Term) -> str:
    """Equal for terms that differ only in the names of their variables."""
    places: dict[Term, int] = {}
    rows: list[Any] = []
    for place, term in enumerate(ordered(*roots)):
        places[term] = place
        detail = term.detail if term.args else ()
        rows.append(
            (term.kind.name, hex(term.lo), hex(term.hi), detail, *map(places.get, term.args))
        )
    return hashlib.sha256(repr((rows, [places[each] for each in roots])).encode()).hexdigest()[:32]
