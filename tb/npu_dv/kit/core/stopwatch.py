"""Where a simulator process's CPU time goes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

SECONDS: defaultdict[str, float] = defaultdict(float)


@contextmanager
def timing(activity: str) -> Iterator[None]:
    started = time.process_time()
    yield
    SECONDS[activity] += time.process_time() - started
