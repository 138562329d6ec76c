"""Decides a claim's goals, each kind of goal once, and remembers on disk those that are proved."""

import hashlib
import json
import re
import time
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from npu_dv.kit import logic
from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.core import paths
from npu_dv.kit.core.archive import tagged
from npu_dv.kit.logic import solver
from npu_dv.kit.logic.deciding import (
    NOT_PROVED,
    OUT_OF_TIME,
    PROVED,
    REFUTED,
    Verdict,
    decide,
    witness,
)
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.narrowing import narrowed
from npu_dv.kit.logic.terms import TRUE, Term
from npu_dv.kit.logic.walking import digest, variables
from npu_dv.kit.prove.claim import Claim, Goal, NotProvedError, Subject
from npu_dv.kit.sim import cache as store

MOST_CASES, MOST_TOLD = 8, 24  # for one counterexample
# After the first, whose state may be one that no simulation starts in
MOST_COUNTEREXAMPLES, SECONDS_FOR_MORE = 3, 3


@tagged("Finding")
@dataclass(frozen=True)
class Finding:
    name: str
    claim: str
    result: str
    assumes: tuple[str, ...] = ()
    cut: tuple[str, ...] = ()
    reason: str = ""  # the goal that fails, or why there is no verdict
    goals: int = 0
    seconds: float = 0.0
    cached: bool = False
    cases: tuple[Case, ...] = ()  # of which one should fail
    values: str = ""  # of the first counterexample


@cache
def proof_store() -> tuple[Path, store.Lease]:
    """One for each version of the code that decides."""
    texts = [each.read_bytes() for each in sorted(Path(logic.__file__).parent.glob("*.*"))]
    folder = store.entry(
        "proofs", store.name_for([solver.VERSION, hashlib.sha256(b"".join(texts)).digest()])
    )
    return folder, store.Lease(folder)


class Judge:
    def __init__(self, claim: Claim, subject: Subject, ignored: Container[str] = ()) -> None:
        """Goals with a digest in `ignored` are left out: a mutant's that are the design's too."""
        self._claim, self._subject, self._ignored = claim, subject, ignored
        self._verdicts: dict[str, Verdict] = {}
        self._can_be_met = {digest(TRUE)}
        self._seen: set[tuple[Term, Term]] = set()

    def finding(self) -> Finding:
        claim, subject = self._claim, self._subject
        cut, count = dict.fromkeys(claim.cut), 0
        failed: list[str] = []
        cases: list[Case] = []
        undecided = told = ""
        try:
            for goal in claim.goals(subject):
                if not goal.decided and (goal.given, goal.holds) in self._seen:
                    continue
                self._seen.add((goal.given, goal.holds))
                if (
                    self._ignored
                    and not goal.decided
                    and digest(goal.given, goal.holds) in self._ignored
                ):
                    continue
                verdict, count = self._verdict(goal), count + 1
                if verdict.result == PROVED:
                    cut |= dict.fromkeys(verdict.how)
                elif verdict.result == NOT_PROVED:
                    undecided = undecided or f"{goal.label}: {'; '.join(verdict.how)}"
                elif verdict.values:
                    cases += self._cases(goal, verdict.values)
                    told = told or _told(goal, verdict.values)
                    failed.append(goal.label)
                    subject.deadline = min(subject.deadline, time.process_time() + SECONDS_FOR_MORE)
                else:
                    failed.append(goal.label)
                if len(failed) == MOST_COUNTEREXAMPLES:
                    break
                if (failed or undecided) and time.process_time() > subject.deadline:
                    break
        except NotProvedError as error:
            undecided = undecided or str(error)
        undecided = undecided or "it has no goal" * (not count)
        return Finding(
            claim.name,
            claim.says,
            REFUTED if failed else NOT_PROVED if undecided else PROVED,
            tuple(dict.fromkeys((*claim.assumes, *subject.assumes))),
            tuple(cut),
            failed[0] if failed else undecided,
            count,
            cases=tuple(cases),
            values=told,
        )

    @property
    def _seconds_left(self) -> float:
        return self._subject.deadline - time.process_time()

    def _witness(self, goal: Goal) -> Values:
        try:
            values = witness(goal.given, self._seconds_left)
        except TimeoutError:
            raise NotProvedError(f"{goal.label}: {OUT_OF_TIME} on its assumptions") from None
        if values is None:
            raise NotProvedError(f"{goal.label}: no input meets its assumptions")
        return values

    def _verdict(self, goal: Goal) -> Verdict:
        if (premise := digest(goal.given)) not in self._can_be_met:
            self._witness(goal)
            self._can_be_met.add(premise)
        if goal.decided:
            return goal.decided
        given, holds = narrowed(goal.given, goal.holds)
        key = digest(given, holds)
        if holds is TRUE:
            return Verdict(PROVED)
        if (known := self._verdicts.get(key)) and known.result != REFUTED:
            return known
        if (stored := proof_store()[0] / key).exists():
            verdict = Verdict(PROVED, how=tuple(json.loads(stored.read_text())))
        else:
            verdict = decide(given, holds, self._seconds_left, goal.enumerating)
            if verdict.result == PROVED:
                paths.write_text(stored, json.dumps(verdict.how))
        self._verdicts[key] = verdict
        if verdict.values:
            own = variables(given, holds)
            numbers = self._witness(goal).numbers | dict(
                zip(own, verdict.values.all(own), strict=True)
            )
            verdict = replace(verdict, values=Values(numbers))
        return verdict

    def _cases(self, goal: Goal, values: Values) -> Iterator[Case]:
        block, _, what = self._claim.name.partition(".")
        candidates: Iterator[Any] = iter(goal.cases(values))
        for _, each in zip(range(MOST_CASES), candidates, strict=False):
            if not isinstance(each, Case):
                phase = each if isinstance(each, Phase) else Phase(tuple(each))
                each = Case(block, f"proof.{what}", 1, (phase,))
            yield each


def _told(goal: Goal, values: Values) -> str:
    """What a failing goal depends on, the design's own state first."""
    own = variables(narrowed(goal.given, goal.holds)[1])
    own.sort(key=lambda each: not each.detail[0].startswith("register#"))
    names = (re.sub(r"#\d+$", "", each.detail[0]).replace("#", " ") for each in own)
    told = [f"{name}={x}" for name, x in zip(names, values.all(own), strict=True)]
    return " ".join(told[:MOST_TOLD]) + " ..." * (len(told) > MOST_TOLD)
