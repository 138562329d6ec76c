"""The AXI-Stream rules that both checkers enforce, and how a broken one or a hang is told."""

from enum import IntEnum

from npu_dv.kit.core.failure import Failure


class Rule(IntEnum):
    """Numbered as in hdl/npu_dv_checker.sv."""

    VALID_DROPPED = 1
    PAYLOAD_CHANGED = 2
    UNKNOWN_HANDSHAKE = 3
    UNKNOWN_PAYLOAD = 4
    VALID_IN_RESET = 5


_TOLD = {
    Rule.VALID_DROPPED: "tvalid fell before its beat was accepted",
    Rule.PAYLOAD_CHANGED: "the payload changed while its beat waited for tready",
    Rule.UNKNOWN_HANDSHAKE: "tvalid or tready is X or Z",
    Rule.UNKNOWN_PAYLOAD: "a valid beat has X or Z in a live lane, tkeep, tuser or tlast",
    Rule.VALID_IN_RESET: "tvalid is not low in reset",
}


def broken(rule: Rule, stream: str, cycle: int) -> Failure:
    line = f"{stream} breaks the AXI-Stream protocol at cycle {cycle}: {_TOLD[rule]}"
    return Failure(f"{stream} {rule.name.lower().replace('_', ' ')}", (line,), cycle)


def stuck(stream: str, signal: str, moved: str, idle: int, cycle: int) -> Failure:
    since = max(0, cycle - idle)
    line = (
        f"hang: {stream} is stuck after {moved}; no {signal} for {idle} cycles from cycle {since}"
    )
    return Failure(f"{stream} hang", (line,), since)
