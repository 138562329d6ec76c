"""What may watch a case being played."""

from npu_dv.kit.bench.case import Phase
from npu_dv.kit.check.scoreboard import Scoreboard
from npu_dv.kit.ports.transport import Exchange, Request


class Observer:
    def before(self, board: Scoreboard) -> None:
        """The board holds what the coming phase should give."""

    def after(self, phase: Phase, request: Request, exchange: Exchange) -> None:
        """The phase has run, and may have failed."""
