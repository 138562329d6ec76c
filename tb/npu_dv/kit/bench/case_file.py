"""Saved cases: one file that repeats a failure anywhere, and folders of them kept as tests."""

from dataclasses import dataclass, replace
from pathlib import Path

from npu_dv.kit.bench.case import BULK, COCOTBEXT, PER_BEAT, Case
from npu_dv.kit.bench.job import Job
from npu_dv.kit.core.archive import Archive, tagged
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.design import Design
from npu_dv.npu.benches import BENCHES

KEPT_PREFIX = "kept."


@tagged("SavedCase")
@dataclass(frozen=True)
class SavedCase:
    case: Case
    sim: str
    failure: Failure | None = None
    rtl: Path | None = None  # the folder of replaced files that it ran on


CASE_FILES = Archive("case", 3)


def save_case(path: Path, saved: SavedCase) -> None:
    CASE_FILES.save(path, saved, compress=True)


def load_case(path: Path) -> SavedCase:
    saved = CASE_FILES.load(path)
    try:
        case = saved.case
        bench = BENCHES[case.block](case.config, case.design)
        for phase in case.phases:
            for operation in phase.operations:
                bench.encode(operation)
        # The name goes into the names of files.
        plain_name = case.test == Path(case.test).name and isinstance(case.seed, int)
        if not (plain_name and case.phases and case.transport in (BULK, PER_BEAT, COCOTBEXT)):
            raise ValueError("it is malformed")
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UsageError(
            f"{path}: no bench can play it ({error}); give a case file as npu-dv saved it"
        ) from error
    return saved


def kept_jobs(folder: Path, block: str, design: Design | None) -> list[Job]:
    """The cases in a bench's folder that were saved from the design under test."""
    jobs = []
    for path in sorted((folder / block).glob("[!.]*.npz")):
        case = load_case(path).case
        if case.block != block:
            raise UsageError(
                f"{path}: it is a case for {case.block}; move it to {folder / case.block}"
            )
        if (case.design and case.design.top) == (design and design.top):
            jobs.append(Job.of(replace(case, test=KEPT_PREFIX + path.stem, design=design)))
    return jobs
