"""The ways through code that branches on symbolic values. Each is a run of its own."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from npu_dv.kit.logic.deciding import witness
from npu_dv.kit.logic.terms import FALSE, TRUE, Term, all_of, le, not_, truth
from npu_dv.kit.symbolic.refusal import CannotFollowError

MOST_WAYS = 512  # of one statement or call, before they are merged
MOST_DECISIONS = 130  # on one of those ways
MOST_RUNS = 100_000  # in all
_UNCHECKED_DECISIONS = 6  # a way that cannot be taken does no harm, unless it is a loop's
_SECONDS = 20
_REMEDY = "use np.where or np.clip on whole arrays"


class Impossible(BaseException):
    """No allowed value leads here."""


@dataclass
class Way:
    """Its decisions, and what it returned or raised."""

    decisions: list[tuple[Term, bool]]
    made: int = 0
    value: Any = None
    error: Exception | None = None
    state: Any = None

    @property
    def condition(self) -> Term:
        return all_of(*(n if holds else not_(n) for n, holds in self.decisions[: self.made]))

    @property
    def guard(self) -> Term:
        """Its condition, given that no earlier way is taken."""
        return all_of(*(condition for condition, holds in self.decisions if holds))


@dataclass
class Following:
    given: Term = TRUE
    ways: list[Way] = field(default_factory=list)  # outermost first
    waiting: list[list[Way]] = field(default_factory=list)
    answers: dict[Term, bool] = field(default_factory=dict)
    runs: int = 0
    patches: ExitStack = field(default_factory=ExitStack)  # undone at the end
    patched: set[type] = field(default_factory=set)
    plain_turns: dict[Any, float] = field(default_factory=dict)  # of each loop, without a branch
    aliases: dict[int, list[Any]] = field(default_factory=dict)
    unknowns: dict[Term, CannotFollowError] = field(default_factory=dict)


_active = [Following()]


def current() -> Following:
    return _active[-1]


def is_following() -> bool:
    return len(_active) > 1


@contextmanager
def following(given: Term) -> Iterator[Following]:
    _active.append(Following(given))
    try:
        with current().patches:
            yield current()
    except Impossible:
        raise CannotFollowError("a function for which no value is allowed") from None
    finally:
        _active.pop()


def possible(condition: Term = TRUE) -> bool:
    """Whether it can hold on this way. What is not decided in time is possible."""
    if condition is FALSE:
        return False
    state = current()
    whole = all_of(state.given, *(way.condition for way in state.ways), condition)
    if whole not in state.answers:
        try:
            state.answers[whole] = witness(whole, _SECONDS) is not None
        except TimeoutError:
            state.answers[whole] = True
    return state.answers[whole]


def certain(condition: Term) -> bool:
    return not possible(not_(condition))


def decide(condition: Term) -> bool:
    """True on this run, and False on a later one."""
    condition, state = truth(condition), current()
    if condition.value is not None:
        return condition is TRUE
    if not state.ways:
        raise CannotFollowError("a branch on a symbolic value outside `follow`")
    opposite = not_(condition)
    for way in state.ways:
        for known, holds in way.decisions[: way.made]:
            if known is condition or known is opposite:
                return holds == (known is condition)
    way = state.ways[-1]
    if way.made >= _UNCHECKED_DECISIONS and not (possible(condition) and possible(opposite)):
        return possible(condition)
    if way.made == len(way.decisions):
        if way.made == MOST_DECISIONS:
            raise CannotFollowError(f"over {MOST_DECISIONS} branches in a row", _REMEDY)
        state.waiting[-1].append(Way([*way.decisions, (condition, False)]))
        way.decisions.append((condition, True))
    recorded, holds = way.decisions[way.made]
    if recorded is not condition:
        raise CannotFollowError("code that does something else each time that it runs")
    way.made += 1
    return holds


def require(condition: Term, error: Exception) -> None:
    """Raises the error, as Python or numpy would, on the way where the condition fails."""
    if not certain(condition) and (not current().ways or decide(not_(condition))):
        raise error


def settled(term: Term) -> int:
    """Its value, which is another on each way."""
    if term.hi - term.lo >= MOST_WAYS:
        raise CannotFollowError(
            f"a value with over {MOST_WAYS} possibilities where Python needs a plain integer",
            "keep to numpy's functions and Python's operators",
        )
    lo, hi = term.lo, term.hi
    while lo < hi:
        middle = (lo + hi) // 2
        lo, hi = (lo, middle) if decide(le(term, middle)) else (middle + 1, hi)
    return lo


def explore(run: Callable[[], Any], after: Callable[[], Any]) -> list[Way]:
    """Each way that can be taken. `after` takes a way's state, and puts back the first."""
    state, found, waiting = current(), list[Way](), [Way([])]
    state.waiting.append(waiting)
    try:
        while waiting:
            way = waiting.pop()
            is_taken = _ran(way, run)
            if not way.decisions and is_taken:
                return [way]
            way.state = after()
            found += [way] * is_taken
            state.runs += 1
            if len(found) > MOST_WAYS or state.runs > MOST_RUNS:
                raise CannotFollowError(f"branches that make over {MOST_WAYS} ways", _REMEDY)
    finally:
        state.waiting.pop()
    if not found:
        raise Impossible
    return found


def _ran(way: Way, run: Callable[[], Any]) -> bool:
    """False if it turns out that no allowed value takes this way."""
    current().ways.append(way)
    try:
        way.value = run()
    except Impossible:
        return False
    except Exception as error:
        if way.decisions and not possible():
            return False
        if isinstance(error, CannotFollowError):
            raise
        way.error = error
    finally:
        current().ways.pop()
    return True
