"""Ctrl-C and its kin become one KeyboardInterrupt, at a moment when that is safe."""

import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

# For threads, which get no signal. What a tool says after this is no verdict: it was hit too.
INTERRUPTED = threading.Event()
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_RETRY_SECONDS, _MOST_RETRIES = 0.02, 250


class _Handler:
    def __init__(self) -> None:
        self._retries = 0

    def __call__(self, _: int, frame: FrameType | None) -> None:
        """A second signal must not break off the stopping of simulators and closing of waves."""
        INTERRUPTED.set()
        ignore_signals()
        # A compiled module that is interrupted as it loads may abort the process.
        stack = traceback.walk_stack(frame) if frame else ()
        importing = any("importlib._bootstrap" in each.f_code.co_filename for each, _ in stack)
        held = signal.SIGINT in signal.pthread_sigmask(
            signal.SIG_BLOCK, ()
        )  # another thread got it
        if not held and (not importing or self._retries >= _MOST_RETRIES):
            raise KeyboardInterrupt
        self._retries += 1
        self.again()

    def again(self) -> None:
        signal.signal(signal.SIGALRM, self)
        signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)

    def on_unraisable(self, lost: Any) -> None:
        """Python drops an exception that it meets in a destructor."""
        if lost.exc_type is KeyboardInterrupt:
            self.again()
        elif not INTERRUPTED.is_set():
            sys.__unraisablehook__(lost)


def catch_signals() -> None:
    """But for those that the caller has us ignore, as nohup does."""
    handler = _Handler()
    sys.unraisablehook = handler.on_unraisable
    for each in _SIGNALS:
        if signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, handler)


@contextmanager
def signals_held() -> Iterator[None]:
    """They come afterwards. A process that starts meanwhile never gets them."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def ignore_signals() -> None:
    for each in (*_SIGNALS, signal.SIGALRM):
        signal.signal(each, signal.SIG_IGN)
