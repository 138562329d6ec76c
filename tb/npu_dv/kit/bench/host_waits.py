"""A driver's time: waiting under the watchdog, and stopping at the first failure."""

from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

import numpy as np

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.host import failures
from npu_dv.kit.ports.host.address_space import AddressSpace
from npu_dv.kit.ports.host.core import NEVER, Core, Stop, Until
from npu_dv.kit.ports.host.history import History

FEWEST_LOOPS = 100


class Halt(BaseException):
    """Ends a driver, whatever it catches.

    `better` may know more once the memory has drained. With neither, a reset is due.
    """

    def __init__(
        self, failure: Failure | None = None, better: Callable[[], Failure | None] | None = None
    ) -> None:
        self.failure, self.better = failure, better


class Waits:
    def __init__(self, core: Core) -> None:
        self._core, self._wiring = core, core.wiring
        self._space, self._history = AddressSpace(core), History(core)
        self.signalled = 0  # the cycle in which the design last told the driver something
        self.layer: int | None = None
        self.subject = ""
        self.context = ""  # a line for any failure's note
        self._patience, self._held = 0, 0
        self._has_waited = False
        self._faults: list[str] = []  # the error responses that the driver has asked for
        self._asked: dict[
            str, tuple[object, int, int]
        ] = {}  # the answer, since when, and how often

    @property
    def cycle(self) -> int:
        return self._core.gauges.cycle

    @property
    def patience(self) -> int:
        """The cycles for which the design alone may keep every port still."""
        return self._patience

    @patience.setter
    def patience(self, cycles: int) -> None:
        self._patience = int(cycles)
        self._core.gauges.patience = min(self._patience + self._held, NEVER)

    @property
    def most_transfers(self) -> int:
        """The beats that the design may move on its memory and outputs before it has run away."""
        return self._core.gauges.most_transfers

    @most_transfers.setter
    def most_transfers(self, beats: int) -> None:
        self._core.gauges.most_transfers = min(int(beats), NEVER)

    def fail(self, kind: str, *lines: str) -> NoReturn:
        """Ends the test. Failures of one kind count as the same, when a case is shrunk."""
        now = max(0, self.cycle - 1)
        raise Halt(self._placed(Failure(kind, lines or (f"{kind} at cycle {now}",), now)))

    async def idle(self, cycles: int) -> None:
        if not (isinstance(cycles, int | np.integer) and 0 <= cycles < 2**32):
            raise UsageError(f"idle takes a whole number of cycles, not {cycles!r}")
        if cycles:
            self._stopped(await self._core.pass_cycles(int(cycles)))
            self._watch_loop("idle", None)
        self.signalled = self.cycle - 1

    def _watch_loop(self, question: str, answer: object) -> None:
        """The watchdog of a driver that polls by itself, and gets the same answer again."""
        still = self._core.gauges.still
        before, since, times = self._asked.get(question, (answer, still, 0))
        if before != answer or still < since:
            since, times = still, 0
        self._asked[question] = answer, since, times + 1
        if times >= FEWEST_LOOPS and still - since > self._patience + self._held:
            awaited = f"the driver's loop of {question} to end"
            raise Halt(self._placed(failures.hang(self._core, self._space, "driver", awaited)))

    async def _wait(
        self, until: Until, channel: str, count: int, awaited: str | Callable[[], str]
    ) -> None:
        stop = await self._core.run(until, channel, count)
        if stop in (Stop.HUNG, Stop.RUNAWAY):
            port = self._wiring.channels[channel].stream.prefix if channel else "memory"
            self._stopped(stop, port, awaited if isinstance(awaited, str) else awaited())
        self._stopped(stop)

    def _stopped(self, stop: Stop, subject: str = "", awaited: str = "") -> None:
        if stop is Stop.DEADLINE:
            raise Halt
        if failure := failures.of_stop(self._core, self._space, stop, subject, awaited):
            raise Halt(self._placed(failure))

    def _placed(self, failure: Failure) -> Failure:
        layer = self.layer if failure.layer is None else failure.layer
        more = (
            each for each in (*self._faults[:4], self.context) if each not in ("", *failure.lines)
        )
        lines = (*failure.lines, *more)
        return replace(failure, lines=lines, layer=layer, subject=failure.subject or self.subject)
