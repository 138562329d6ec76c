"""Decides one claim, in a process of its own: it may then be stopped, and may patch numpy."""

import os
import pkgutil
import sys
import threading
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.core.archive import Archive
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.logic.deciding import NOT_PROVED
from npu_dv.kit.prove.claim import Subject
from npu_dv.kit.prove.judging import Finding, Judge
from npu_dv.kit.prove.machine import Machine
from npu_dv.kit.prove.netlist import Netlist
from npu_dv.kit.run.target import Target
from npu_dv.kit.symbolic.following import CannotFollowError

MESSAGES = Archive("proof", 1)
REQUEST, ANSWER = "request.npz", "finding.npz"
DEEPEST_LOGIC, STACK_BYTES = 200_000, 1 << 29  # in calls


def _finding(request: dict[str, Any]) -> Finding:
    ref: BenchRef = request["ref"]
    bench, finder = ref.bench, pkgutil.resolve_name(request["finder"])
    claim = next(each for each in finder(bench) if each.name == request["claim"])
    target, deadline = Target.of(bench, request["rtl"]), time.process_time() + request["seconds"]
    wiring = target.wiring

    @cache
    def after_reset() -> Machine:
        return Machine(Netlist(request["netlist"]), wiring, deadline, request["mutant"])

    subject = Subject(bench, target, wiring, lambda: after_reset().copy(), deadline, [])
    try:
        return Judge(claim, subject).finding()
    except (CannotFollowError, UsageError) as error:
        return Finding(claim.name, claim.says, NOT_PROVED, claim.assumes, reason=str(error))


def _answer() -> None:
    finding = _finding(MESSAGES.load(Path(REQUEST)))
    spent = os.times()
    MESSAGES.save(Path(ANSWER), replace(finding, seconds=round(sum(spent[:4]), 1)))


if __name__ == "__main__":
    # Every tag must be known before the request is read.
    pkgutil.resolve_name(sys.argv[1])
    threadpool_limits(1)
    sys.setrecursionlimit(DEEPEST_LOGIC)
    threading.stack_size(STACK_BYTES)
    threading.Thread(target=_answer).start()
