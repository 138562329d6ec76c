"""What the runner asks of one simulator process, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.case import BULK, Case
from npu_dv.kit.core.archive import Archive, tagged
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.design import Design
from npu_dv.npu.benches import BENCHES
from npu_dv.npu.top.model_record import ModelRecord
from npu_models import NpuConfig

JOB_FILE = Path("job.npz")
OUTCOME_FILE = Path("outcome.npz")
PROGRESS_FILE = Path("progress")  # gains a byte for each inference that is done


@tagged("Job")
@dataclass(frozen=True)
class Job:
    """A test to draw from its seed in the simulator or, with `given`, a case to play as it is."""

    block: str
    test: str
    seed: int
    config: NpuConfig = field(default_factory=NpuConfig)
    small: bool = False
    design: Design | None = None
    given: Case | None = None
    record: bool = False  # send back a model's outputs and cycles
    shrink: Failure | None = None  # send back a small case that fails as this did
    mutants: tuple[int, ...] = ()  # play the case on each of these, and send back which fail
    aims: tuple[str, ...] = ()  # empty coverage bins

    @classmethod
    def of(cls, case: Case, *, record: bool = False) -> "Job":
        return cls(
            case.block, case.test, case.seed, case.config, False, case.design, case, record=record
        )

    @property
    def name(self) -> str:
        return f"{self.block}.{self.test}"

    @property
    def transport(self) -> str:
        return (self.given or BENCHES[self.block].tests()[self.test]).transport

    @property
    def stem(self) -> str:
        """What its files are called."""
        return f"{self.name}-{self.seed}"

    @property
    def build_kind(self) -> tuple[object, ...]:
        """Equal for jobs that can share a build."""
        return self.block, self.config, self.design and self.design.top, self.transport == BULK

    def bench(self) -> Bench:
        return BENCHES[self.block](self.config, self.design)

    def case(self) -> Case:
        return self.given or self.bench().draw(
            self.test, self.seed, small=self.small, aims=self.aims
        )


@tagged("Outcome")
@dataclass(frozen=True)
class Outcome:
    compared: int = 0
    cycles: int = 0
    failure: Failure | None = None
    record: ModelRecord | None = None
    shrunk: Case | None = None
    hits: Mapping[str, int] = field(default_factory=dict)  # by coverage bin
    tried: int = 0  # mutants
    seconds: Mapping[str, float] = field(default_factory=dict, compare=False)  # of CPU, by activity
    killed: Mapping[str, str] = field(default_factory=dict)  # mutant -> how it failed


MESSAGES = Archive("message", 1)
