"""The handshake rules that both checkers enforce, and how a broken one or a hang is told."""

import re
from enum import IntEnum

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.channel import Channel


class ProtocolRule(IntEnum):
    """Numbered as in hdl/npu_dv_checker.sv."""

    VALID_DROPPED = 1
    PAYLOAD_CHANGED = 2
    UNKNOWN_HANDSHAKE = 3
    UNKNOWN_PAYLOAD = 4
    VALID_IN_RESET = 5
    WRONG_LATENCY = 6


_TOLD = {
    ProtocolRule.VALID_DROPPED: "tvalid fell before its beat was accepted",
    ProtocolRule.PAYLOAD_CHANGED: "the payload changed while its beat waited for tready",
    ProtocolRule.UNKNOWN_HANDSHAKE: "tvalid or tready is X or Z",
    ProtocolRule.UNKNOWN_PAYLOAD: "a valid beat has X or Z in a live lane, tkeep, tuser or tlast",
    ProtocolRule.VALID_IN_RESET: "tvalid is not low in reset",
    ProtocolRule.WRONG_LATENCY: "tvalid is not as the stated latency has it",
}


def kind_of(rule: ProtocolRule, channel: Channel) -> str:
    return f"{channel.stream.prefix} {rule.name.lower().replace('_', ' ')}"


def broken(rule: ProtocolRule, channel: Channel, cycle: int) -> Failure:
    stream, told, protocol = channel.stream.prefix, _TOLD[rule], "the AXI-Stream protocol"
    if channel.words:
        told = re.sub("tvalid|tready", lambda word: channel.words[word[0]], told)
        told, protocol = (
            told.replace("a live lane, tkeep, tuser or tlast", "its payload"),
            "its protocol",
        )
    line = f"{stream} breaks {protocol} at cycle {cycle}: {told}"
    return Failure(kind_of(rule, channel), (line,), cycle)


def stuck(stream: str, signal: str, moved: str, idle: int, cycle: int) -> Failure:
    since = max(0, cycle - idle)
    line = (
        f"hang: {stream} is stuck after {moved}; no {signal} for {idle} cycles from cycle {since}"
    )
    return Failure(f"{stream} hang", (line,), since)
