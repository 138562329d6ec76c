"""The tests that an unfinished regression has passed, so that the same command can resume it."""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

from npu_dv.kit.bench.job import MESSAGES, Job
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.run.fingerprint import edited_since
from npu_dv.kit.run.runner import Result


class Journal:
    def __init__(self, output: Path, conditions: tuple[object, ...]) -> None:
        """`conditions` is all that a verdict depends on beside its job."""
        self._root, self._conditions = output / "resume", conditions
        self._folder = self._root / hashlib.sha256(repr(conditions).encode()).hexdigest()[:20]
        self._resuming = self._folder.is_dir()

    def passed(self, job: Job) -> Result | None:
        with suppress(UsageError):  # an entry that cannot be read only costs its test's time
            if self._resuming and (path := self._path(job)).exists():
                outcome, seconds, waves = MESSAGES.load(path)
                if waves is None or waves.exists():
                    return Result(job, outcome, seconds, waves=waves)
        return None

    def add(self, result: Result) -> None:
        """A failure is run again, for the files that it leaves."""
        if not result.failure and not any(map(edited_since, self._conditions)):
            MESSAGES.save(self._path(result.job), (result.outcome, result.seconds, result.waves))

    def finish(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        with suppress(OSError):
            self._root.rmdir()

    def _path(self, job: Job) -> Path:
        return self._folder / f"{MESSAGES.digest(job)}.npz"
