"""Saved cases: one file that repeats a failure anywhere, and folders of them kept as tests."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from npu_dv.kit.bench import task  # noqa: F401 - a case may hold one, so its tag must be known
from npu_dv.kit.bench.case import Case
from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.bench.tests import BULK, COCOTBEXT, PER_BEAT
from npu_dv.kit.core.archive import Archive, tagged
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.core.failure import Failure

KEPT_PREFIX = "kept."


@tagged("SavedCase")
@dataclass(frozen=True)
class SavedCase:
    case: Case
    sim: str
    failure: Failure | None = None
    rtl: Path | None = None  # the folder of replaced files that it ran on


CASE_FILES = Archive("case", 6)


def save_case(path: Path, saved: SavedCase) -> None:
    CASE_FILES.save(path, saved, compress=True)


def load_case(path: Path) -> SavedCase:
    """Runs no code, not even a bench that the case names."""
    saved = CASE_FILES.load(path)
    with playing(path):
        case = saved.case
        # These go into the names of files.
        plain = all(each == Path(each).name for each in (case.block, case.test)) and isinstance(
            case.seed, int
        )
        whole = case.phases and all(phase.operations for phase in case.phases)
        if not (plain and whole and case.transport in (BULK, PER_BEAT, COCOTBEXT)):
            raise ValueError("it is malformed")
    return saved


@contextmanager
def playing(path: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UsageError(
            f"{path}: no bench can play it ({error}); give a case file as npu-dv saved it"
        ) from error


def playable_job(path: Path, case: Case, ref: BenchRef) -> Job:
    if case.block != ref.name:
        raise UsageError(f"{path}: it is a case for {case.block}, not {ref.name}; give that bench")
    with playing(path):
        for operation in (each for phase in case.phases for each in phase.operations):
            if not ref.bench.supports(operation):
                raise UsageError(
                    f"{path}: the case is beyond the limits of {ref.bench.design.top}; give the "
                    "bench that it was saved from, or delete it"
                )
            ref.bench.encode(operation)
    return Job.of(ref, case)


def kept_jobs(folder: Path, ref: BenchRef) -> list[Job]:
    """The cases in a bench's folder that were saved from the design under test."""
    jobs = []
    for path in sorted((folder / ref.name).glob("[!.]*.npz")):
        case = load_case(path).case
        if case.block != ref.name:
            raise UsageError(
                f"{path}: it is a case for {case.block}; move it to {folder / case.block}"
            )
        if (case.design and case.design.top, bool(case.source)) == (
            ref.design and ref.design.top,
            bool(ref.source),
        ):
            jobs.append(playable_job(path, replace(case, test=KEPT_PREFIX + path.stem), ref))
    return jobs
