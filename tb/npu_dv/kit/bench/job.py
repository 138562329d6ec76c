"""What the runner asks of one simulator process, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.case import Case
from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.bench.phases import draw_case
from npu_dv.kit.bench.tests import BULK
from npu_dv.kit.core.archive import Archive, tagged
from npu_dv.kit.core.failure import Failure

JOB_FILE = Path("job.npz")
OUTCOME_FILE = Path("outcome.npz")
PROGRESS_FILE = Path("progress")  # a bench may add a byte for each part of a long job that is done


@tagged("Job")
@dataclass(frozen=True)
class Job:
    """A test to draw from its seed in the simulator or, with `given`, a case to play as it is."""

    ref: BenchRef
    test: str
    seed: int
    small: bool = False
    given: Case | None = None
    record: bool = False  # send back the design's outputs
    shrink: Failure | None = None  # send back a small case that fails as this did
    mutants: tuple[int, ...] = ()  # play the case on each of these, and send back which fail
    together: bool = False  # few of them are likely to fail, so try many at once
    aims: tuple[str, ...] = ()  # empty coverage bins
    thorough: bool = False
    timed: bool = True  # false leaves rate and latency unchecked
    medium: bool = False  # small operations, but as many draws and resets as in the full form
    skip: str = ""  # why it cannot be run

    @classmethod
    def of(cls, ref: BenchRef, case: Case, *, record: bool = False) -> "Job":
        return cls(ref, case.test, case.seed, given=case, record=record)

    @property
    def bench(self) -> Bench:
        return self.ref.bench

    @property
    def block(self) -> str:
        return self.ref.name

    @property
    def name(self) -> str:
        return f"{self.block}.{self.test}"

    @cached_property
    def transport(self) -> str:
        return BULK if self.skip else (self.given or self.bench.tests()[self.test]).transport

    @property
    def stem(self) -> str:
        """What its files are called."""
        return f"{self.name}-{self.seed}"

    @cached_property
    def design_key(self) -> str:
        """Equal for jobs on the same RTL."""
        return repr(self.ref)

    @property
    def build_kind(self) -> tuple[object, ...]:
        """Equal for jobs that can share a build."""
        return self.design_key, self.transport == BULK

    def case(self) -> Case:
        """Raises Skip if the test cannot run on this design."""
        ref = self.ref
        case = self.given or draw_case(
            ref.bench,
            self.test,
            self.seed,
            small=self.small,
            aims=self.aims,
            thorough=self.thorough,
            medium=self.medium,
        )
        timed = case.timed and self.timed
        return replace(case, config=ref.config, design=ref.design, source=ref.source, timed=timed)


@tagged("Outcome")
@dataclass(frozen=True)
class Outcome:
    compared: int = 0
    cycles: int = 0
    failure: Failure | None = None
    skipped: str = ""  # why the test cannot run
    refusal: str = ""  # what is wrong with the bench
    records: tuple[Any, ...] = ()  # one a burst
    shrunk: Case | None = None
    hits: Mapping[str, int] = field(default_factory=dict)  # by coverage bin
    tried: int = 0  # mutants
    seconds: Mapping[str, float] = field(default_factory=dict, compare=False)  # of CPU, by activity
    killed: Mapping[str, str] = field(default_factory=dict)  # mutant -> how it failed


MESSAGES = Archive("message", 1)
