"""What may watch a case being played."""

from npu_dv.axis.link import Exchange, Request
from npu_dv.case import Phase
from npu_dv.scoreboard import Scoreboard


class Observer:
    def before(self, board: Scoreboard) -> None:
        """The board holds what the coming phase should give."""

    def after(self, phase: Phase, request: Request, exchange: Exchange) -> None:
        """The phase has run, and may have failed."""
