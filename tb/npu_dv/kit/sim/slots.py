"""JOBS tokens, of which each compiler and each simulator holds one while it runs."""

import os
import select
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol


class Stop(Protocol):
    """Tells whether to break off, as a threading.Event does."""

    def wait(self, timeout: float) -> bool: ...


class Slots:
    """A pipe that GNU make takes for its jobserver, so all builds at once share the tokens."""

    def __init__(self, count: int) -> None:
        self.pipe = os.pipe()
        os.set_blocking(self.pipe[0], False)
        os.write(self.pipe[1], b"+" * count)

    def __del__(self) -> None:
        for end in self.pipe:
            os.close(end)

    @property
    def make_flags(self) -> str:
        """For a make that has a token already, and is passed the pipe."""
        return f"--jobserver-auth={self.pipe[0]},{self.pipe[1]}"

    @contextmanager
    def one(self, stop: Stop) -> Iterator[None]:
        token, waiting = b"", select.poll()
        waiting.register(self.pipe[0], select.POLLIN)
        while not token:
            if stop.wait(0):
                raise InterruptedError
            waiting.poll(100)
            with suppress(BlockingIOError):
                token = os.read(self.pipe[0], 1)
        try:
            yield
        finally:
            os.write(self.pipe[1], token)
