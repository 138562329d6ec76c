"""Runs a function on symbolic values, and checks what comes of it against the function itself."""

import copy
import traceback
from typing import Any, NoReturn

import numpy as np

from npu_dv.kit.bench.user_code import place_of
from npu_dv.kit.logic.deciding import witness
from npu_dv.kit.logic.evaluation import evaluate, samples
from npu_dv.kit.logic.terms import TRUE, Term
from npu_dv.kit.logic.walking import variables
from npu_dv.kit.symbolic import dtypes, reals, runtime, ways
from npu_dv.kit.symbolic.array import Symbolic, is_number, lift, mapped, symbolics_in
from npu_dv.kit.symbolic.merging import merged
from npu_dv.kit.symbolic.partial import Masked
from npu_dv.kit.symbolic.refusal import CannotFollowError as CannotFollowError
from npu_dv.kit.symbolic.refusal import ReferenceRaisesError, place_among
from npu_dv.kit.symbolic.state import State
from npu_models.numerics.arrays import Array

CHECKS = 48  # seeded values on which a translation must agree with the function
_DRAWN = 1024
_SECONDS = 20


class _RaisedError(BaseException):
    def __init__(self, error: Exception, condition: Term) -> None:
        self.error, self.condition = error, condition


def follow(function: Any, /, *arguments: Any, given: Term = TRUE, **keywords: Any) -> Any:
    """What it returns, with each array or number a Symbolic, for any values that meet `given`."""
    inputs = mapped(lambda x: lift(x) if isinstance(x, Term) else x, (arguments, keywords))

    def run() -> Any:
        own, named = mapped(lambda x: copy.copy(x) if is_number(x) else x, inputs)
        try:
            return mapped(_finished, runtime.callee(function)(*own, **named))
        except CannotFollowError:
            raise
        except Exception as error:
            raise _RaisedError(error, ways.current().ways[0].condition) from None

    state = State(function)
    try:
        with np.errstate(all="ignore"), ways.following(given) as following:
            try:
                result = merged(run, state)
            finally:
                state.put(state.first)
    except _RaisedError as raised:
        _explain(function, inputs, raised.error, given & raised.condition)
    except CannotFollowError as error:
        error.place = error.place or place_of(function)
        raise
    for term in variables(*_terms(result)):
        if term in following.unknowns:
            raise following.unknowns[term]
    _check(function, inputs, result, given)
    return result


def _finished(x: Any) -> Any:
    if isinstance(x, Masked | np.ma.MaskedArray):
        return Masked(_finished(Masked.of(x).values), Masked.of(x).marks)
    if not is_number(x):
        return lift(x) if next(symbolics_in(x), None) is not None else x
    x = lift(x)
    return Symbolic(reals.patterns(x.terms, x.dtype), x.dtype, x.form)


def _terms(x: Any) -> list[Term]:
    return [term for each in symbolics_in(x) for term in each.terms.flat]


def _at(x: Any, numbers: dict[Term, Array], row: int) -> Any:
    def plain(own: Any) -> Any:
        if isinstance(own, Masked):
            return np.ma.array(plain(own.values), mask=plain(own.marks))
        if not isinstance(own, Symbolic):
            return copy.copy(own) if is_number(own) else own
        return own.holding(dtypes.each(lambda term: int(numbers[term][row]), own.terms))

    return mapped(plain, x)


def _on_numbers(function: Any, inputs: Any) -> Any:
    arguments, keywords = inputs
    with np.errstate(all="ignore"):
        return function(*arguments, **keywords)


def _shown(inputs: Any) -> str:
    arguments, keywords = mapped(lambda x: x.tolist() if hasattr(x, "tolist") else x, inputs)
    text = ", ".join([*map(repr, arguments), *(f"{n}={x!r}" for n, x in keywords.items())])
    return text if len(text) < 300 else f"{text[:300]} ..."


def _raising(error: Exception, inputs: Any) -> CannotFollowError:
    place = place_among(reversed(list(traceback.walk_tb(error.__traceback__))))
    said = f"it raises {type(error).__name__} ({error}) for {_shown(inputs)}"
    return ReferenceRaisesError(said, place=place)


def _explain(function: Any, inputs: Any, error: Exception, condition: Term) -> NoReturn:
    """Either the function raises there too, or it has met something that takes no symbols."""
    try:
        values = witness(condition, _SECONDS)
    except TimeoutError:
        values = None
    if values is not None:
        terms = _terms(inputs)
        numbers = {
            term: np.array([n], object) for term, n in zip(terms, values.all(terms), strict=True)
        }
        try:
            _on_numbers(function, _at(inputs, numbers, 0))
        except Exception as own:
            raise _raising(own, _at(inputs, numbers, 0)) from own
    place = place_among(reversed(list(traceback.walk_tb(error.__traceback__))))
    construct = f"this line, which on symbolic values raises {type(error).__name__} ({error})"
    raise CannotFollowError(construct, place=place or place_of(function)) from error


def _allowed(terms: list[Term], given: Term) -> dict[Term, Array]:
    """Seeded values of the variables that meet `given`, with the solver's help if few do."""
    drawn = samples(variables(given, *terms), _DRAWN, seed=1)
    met = np.flatnonzero(evaluate([given], drawn)[0])[:CHECKS]
    if len(met) < CHECKS // 4 and drawn:
        try:
            values = witness(given, _SECONDS)
        except TimeoutError:
            values = None
        if values is not None:  # each sample takes a share of its values from the solver's
            rng, shares = np.random.default_rng(1), np.linspace(0, 1, _DRAWN)
            for term, numbers in drawn.items():
                numbers[rng.random(_DRAWN) < shares] = values[term]
            met = np.flatnonzero(evaluate([given], drawn)[0])[:CHECKS]
    if not len(met):
        raise CannotFollowError("a function for which no allowed value is found", place="")
    return {term: numbers[met] for term, numbers in drawn.items()}


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict):
        is_alike = isinstance(theirs, dict) and ours.keys() == theirs.keys()
        return is_alike and all(_same(ours[name], theirs[name]) for name in ours)
    if isinstance(ours, list | tuple):
        return len(ours) == len(theirs) and all(map(_same, ours, theirs))
    if not is_number(ours) and not isinstance(ours, np.ma.MaskedArray):
        return not isinstance(ours, str | None) or ours == theirs
    hidden, (a, b) = np.ma.getmaskarray(ours), map(np.ma.getdata, (ours, theirs))
    if a.shape != b.shape or (hidden != np.ma.getmaskarray(theirs)).any():
        return False
    if dtypes.is_float(a.dtype) and a.dtype == b.dtype:
        same = (dtypes.numbers_of(a) == dtypes.numbers_of(b)) | np.isnan(a) & np.isnan(b)
    else:
        same = a.astype(object) == b.astype(object)
    return bool(np.all(same | hidden))


def _check(function: Any, inputs: Any, result: Any, given: Term) -> None:
    terms = _terms((inputs, result))
    numbers = dict(zip(terms, evaluate(terms, _allowed(terms, given)), strict=True))
    for row in range(max(map(len, numbers.values()), default=1)):
        try:
            theirs = _on_numbers(function, _at(inputs, numbers, row))
        except Exception as error:
            raise _raising(error, _at(inputs, numbers, row)) from error
        if not _same(_at(result, numbers, row), theirs):
            raise CannotFollowError(
                "this function: its translation and the function itself differ for "
                + _shown(_at(inputs, numbers, row)),
                "it must depend on its arguments alone",
                place_of(function),
            )
