"""Gives terms to Bitwuzla, each as a bit vector that is just wide enough."""

import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import bitwuzla
from bitwuzla import Kind as Op

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import TRUE, Term, absolute, lt, ne, truth
from npu_dv.kit.logic.walking import ordered

VERSION = bitwuzla.version()
# Whose low bits depend only on their arguments' low bits
_MODULAR = {
    kinds.ADD: Op.BV_ADD,
    kinds.SUBTRACT: Op.BV_SUB,
    kinds.MULTIPLY: Op.BV_MUL,
    kinds.AND: Op.BV_AND,
    kinds.OR: Op.BV_OR,
    kinds.XOR: Op.BV_XOR,
    kinds.INVERT: Op.BV_NOT,
}
_LOGICAL = {kinds.AND: Op.AND, kinds.OR: Op.OR, kinds.XOR: Op.XOR}


class Solver:
    def __init__(self, deadline: float, cut: Collection[Term] = (), seed: int = 0) -> None:
        """`deadline` is of time.process_time. A term in `cut` may be anything within its bounds."""
        self.deadline, self.terms = deadline, bitwuzla.TermManager()
        options = bitwuzla.Options()
        options.set(bitwuzla.Option.PRODUCE_MODELS, True)
        options.set(bitwuzla.Option.SEED, seed)
        options.set(bitwuzla.Option.ABSTRACTION, False)
        self.bitwuzla = bitwuzla.Bitwuzla(self.terms, options)
        self.bitwuzla.configure_terminator(lambda: time.process_time() > self.deadline)
        self._vectors: dict[Term, Any] = {}
        self._truths: dict[Term, Any] = {}
        self._stops = set(cut)  # and those that have a vector

    def require(self, condition: Term) -> None:
        self.bitwuzla.assert_formula(self.boolean(condition))

    def check(self, *assumed: Term) -> bool | None:
        """Whether all that is required can hold, with these; None if time runs out."""
        conditions = [self.boolean(each) for each in assumed]
        if time.process_time() > self.deadline:
            return None
        result = self.bitwuzla.check_sat(*conditions)
        return None if result == bitwuzla.Result.UNKNOWN else result == bitwuzla.Result.SAT

    def knows(self, term: Term) -> bool:
        return term in self._vectors

    def number(self, term: Term) -> int:
        """Of a term that it knows, after a check that gave True."""
        bits = int(self.bitwuzla.get_value(self._vectors[term]).value(2), 2)
        return bits - (bits >> term.bits - 1 << term.bits) * (term.lo < 0)

    def values(self, variables: Iterable[Term]) -> Values:
        return Values({each: self.number(each) for each in variables if self.knows(each)})

    def make(self, operation: Any, *args: Any, indices: Sequence[int] = ()) -> Any:
        return self.terms.mk_term(operation, list(args), list(indices))

    def boolean(self, condition: Term) -> Any:
        self.vector(condition := truth(condition))
        if condition not in self._truths:
            one = self.vector(TRUE)
            self._truths[condition] = self.make(Op.EQUAL, self._vectors[condition], one)
        return self._truths[condition]

    def vector(self, term: Term, bits: int = 0) -> Any:
        """Its low bits, extended by its sign. By default, as many as it needs."""
        if term not in self._vectors:
            for each in ordered(term, stopping=self._stops):
                if each not in self._vectors:
                    self._vectors[each] = self._lowered(each)
                    self._stops.add(each)
        return self._resized(self._vectors[term], bits or term.bits, term.lo < 0)

    def _resized(self, vector: Any, bits: int, signed: bool) -> Any:
        if (more := bits - vector.sort().bv_size()) < 0:
            return self.make(Op.BV_EXTRACT, vector, indices=(bits - 1, 0))
        extension = Op.BV_SIGN_EXTEND if signed else Op.BV_ZERO_EXTEND
        return self.make(extension, vector, indices=(more,)) if more else vector

    def _number(self, value: int, bits: int) -> Any:
        return self.terms.mk_bv_value(self.terms.mk_bv_sort(bits), f"{value % (1 << bits):x}", 16)

    def _unknown(self, term: Term) -> Any:
        bits, signed = term.bits, term.lo < 0
        vector, lowest = self.terms.mk_const(self.terms.mk_bv_sort(bits)), -signed << bits - 1
        at_most = Op.BV_SLE if signed else Op.BV_ULE
        if term.lo > lowest:
            self.bitwuzla.assert_formula(self.make(at_most, self._number(term.lo, bits), vector))
        if term.hi < lowest + (1 << bits) - 1:
            self.bitwuzla.assert_formula(self.make(at_most, vector, self._number(term.hi, bits)))
        return vector

    def _lowered(self, term: Term) -> Any:
        kind, args, bits = term.kind, term.args, term.bits
        if kind is kinds.CONSTANT:
            return self._number(term.lo, bits)
        if kind is kinds.VARIABLE or term in self._stops:
            return self._unknown(term)
        if kind.lower:
            return kind.lower(self, term, *args)
        if (condition := self._condition(term)) is not None:
            self._truths[term] = condition
            return self.make(Op.ITE, condition, self._number(1, 1), self._number(0, 1))
        if kind in _MODULAR:
            return self.make(_MODULAR[kind], *(self.vector(each, bits) for each in args))
        if kind is kinds.ITE:
            return self.make(
                Op.ITE, self.boolean(args[0]), *(self.vector(n, bits) for n in args[1:])
            )
        if kind is kinds.WRAP:
            return self.vector(args[0], bits)
        if kind is kinds.SELECT:
            return self._selected(args[0], [self.vector(each, bits) for each in args[1:]])
        if kind in (kinds.DIVIDE, kinds.REMAINDER):
            return self._divided(term, *args)
        return self._resized(self._shifted(term, *args), bits, term.lo < 0)

    def _condition(self, term: Term) -> Any:
        if term.kind in _LOGICAL and all(each.is_truth for each in term.args):
            return self.make(_LOGICAL[term.kind], *map(self.boolean, term.args))
        if term.kind not in (kinds.LESS, kinds.EQUAL):
            return None
        signed = any(each.lo < 0 for each in term.args)
        bits = max(each.signed_bits if signed else each.bits for each in term.args)
        operation = Op.EQUAL if term.kind is kinds.EQUAL else Op.BV_SLT if signed else Op.BV_ULT
        return self.make(operation, *(self.vector(each, bits) for each in term.args))

    def _shifted(self, term: Term, x: Term, other: Term = TRUE) -> Any:
        if term.kind is kinds.JOIN:
            return self.make(Op.BV_CONCAT, self.vector(x), self.vector(other, term.detail[0]))
        if term.kind is kinds.DROP:
            top = term.detail[0] + term.bits
            return self.make(Op.BV_EXTRACT, self.vector(x, top), indices=(top - 1, term.detail[0]))
        bits, right = max(term.bits, x.bits, other.bits), Op.BV_ASHR if x.lo < 0 else Op.BV_SHR
        operation = Op.BV_SHL if term.kind is kinds.SHIFT_LEFT else right
        return self.make(operation, self.vector(x, bits), self.vector(other, bits))

    def _selected(self, index: Term, options: list[Any]) -> Any:
        for place in range(index.bits):
            bit, pairs = self.boolean(index >> place & 1), range(0, len(options) - 1, 2)
            odd = options[-1:] * (len(options) % 2)
            options = [self.make(Op.ITE, bit, options[n + 1], options[n]) for n in pairs] + odd
        return options[0]

    def _divided(self, term: Term, a: Term, b: Term) -> Any:
        """From the magnitudes' quotient and remainder, which round towards zero."""
        x, y = absolute(a), absolute(b)
        width, bits = max(x.bits, y.bits), term.bits
        whole, rest = (
            self.make(operation, self.vector(x, width), self.vector(y, width))
            for operation in (Op.BV_UDIV, Op.BV_UREM)
        )
        inexact = self.make(Op.DISTINCT, rest, self._number(0, width))
        opposed = self.boolean(lt(a, 0) ^ lt(b, 0))
        if term.kind is kinds.DIVIDE:
            whole = self._resized(whole, bits, False)
            down = self.make(
                Op.ITE, inexact, *(self.make(n, whole) for n in (Op.BV_NOT, Op.BV_NEG))
            )
            result = self.make(Op.ITE, opposed, down, whole)
        else:
            rest = self._resized(rest, bits, False)
            rest = self.make(Op.ITE, self.boolean(lt(a, 0)), self.make(Op.BV_NEG, rest), rest)
            more = self.make(Op.BV_ADD, rest, self.vector(b, bits))
            result = self.make(Op.ITE, self.make(Op.AND, opposed, inexact), more, rest)
        return self.make(Op.ITE, self.boolean(ne(b, 0)), result, self._number(0, bits))
