"""Puts what the host found into words: a broken rule, a stray access, or a hang."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports import protocol
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.host.address_space import AddressSpace
from npu_dv.kit.ports.host.core import Core, Stop
from npu_dv.kit.ports.host.region import Extent

KINDS = ("FIXED", "INCR", "WRAP", "reserved")
RESPONSES = ("OKAY", "EXOKAY", "SLVERR", "DECERR")
NEAR = 1 << 16  # bytes within which a stray access is told from the nearest region
_HANDSHAKES = {rule.name.lower().replace("_", " "): rule for rule in protocol.ProtocolRule}
_TOLD = {
    "reserved burst": "its burst kind is 0b11, which is reserved",
    "size over the bus": "its beats are wider than the bus",
    "wrap length": "a WRAP burst must have 2, 4, 8 or 16 beats",
    "wrap alignment": "a WRAP burst must start at a multiple of its beats' size",
    "fixed length": "a FIXED burst may have at most 16 beats",
    "4 KiB boundary": "a burst must not cross a 4 KiB boundary; this one crosses {page:#x}",
    "exclusive access": "an exclusive access must be an aligned power of two of at most 128 bytes, "
    "in at most 16 beats",
    "reserved cache": "its cache attributes allocate without being modifiable, which is reserved",
    "early wlast": "wlast is high on beat {count} of {beats}",
    "missing wlast": "wlast is low on beat {count} of {beats}",
    "stray strobe": "beat {count} of {beats} strobes the byte at {address:#x}, which is outside "
    "its address and size",
    "data owed": "only {beat} of a write's {beats} beats of data have come",
    "address owed": "write data has come, and no address for it",
    "response not taken": "a response is on offer, and is never taken",
    "data waits for awready": "an address waits with no wvalid. This traffic gives awready only "
    "after wvalid, as a subordinate may, so wvalid must not wait for awready",
    "byte enables": "be is {beat:#b}; it must be one run of bytes, none below the address",
}


class _Burst(NamedTuple):
    address: int
    beats: int
    bytes: int
    kind: int
    id: int
    cycle: int


def access_words(address: int, beats: int, size: int, kind: int, name: int, is_axi: bool) -> str:
    if not is_axi:
        return f"at {address:#x}"
    return f"{KINDS[kind]} of {beats} x {size} bytes at {address:#x}, id {name}"


def of_stop(
    core: Core, space: AddressSpace, stop: Stop, subject: str, awaited: str
) -> Failure | None:
    """`subject` is the port that a hang is blamed on."""
    if stop is Stop.BROKEN:
        failure = broken_rule(core, space, core.verdict() or {})
        is_first = (failure.cycle or 0) <= core.wiring.design.reset_cycles + 1
        hint = "  this is within the first reset; check `reset` and `reset_active_low`"
        return replace(failure, lines=failure.lines + (hint,) * is_first)
    if stop is Stop.HUNG:
        return hang(core, space, subject, awaited)
    return runaway(core, awaited) if stop is Stop.RUNAWAY else None


def broken_rule(core: Core, space: AddressSpace, found: Mapping[str, Any]) -> Failure:
    channel = list(core.places.values())[found["channel"]].channel
    rule, cycle, name = found["rule"], found["cycle"], channel.stream.prefix
    if rule == "valid in reset" and channel.name in core.wiring.interrupts.values():
        pin = channel.words["tvalid"]
        said = (
            f"the interrupt {pin} is asserted as the reset ends, at cycle {cycle}",
            '  if it has the other polarity, add or remove a "!"; if that is meant, give the '
            "design interrupt_after_reset=True",
        )
        return Failure(f"{name} {rule}", said, cycle)
    if rule in _HANDSHAKES:
        failure = protocol.broken(_HANDSHAKES[rule], channel, cycle)
        if not (channel.memory and "payload" in rule):
            return failure
        slots = channel.stream.data.slots
        signal = [n for n, slot in slots.items() if slot.offset <= found["beat"]][-1]
        role = channel.name.removeprefix(f"{channel.memory}_")
        role *= core.wiring.memories[channel.memory].kind == "axi4"
        return replace(failure, lines=(f"{failure.lines[0]}; see {role}{signal}",))
    if rule == "early response":
        line = f"{name} responds at cycle {cycle}, before it takes a request"
        return Failure(f"{name} {rule}", (line,), cycle)
    port, address = core.wiring.memories[channel.memory], found["address"]
    burst, lines = _Burst(*found.get("burst", (0,) * 6)), []
    if rule in _TOLD:
        told = _TOLD[rule].format(
            **found, count=found["beat"] + 1, beats=burst.beats, page=(burst.address | 4095) + 1
        )
        lines.append(f"{name} breaks {port.kind.upper()} at cycle {cycle}: {told}")
    else:
        lines += _stray(space, channel, rule, address, cycle)
        if port.kind == "sram" and not any(n.port is port for n in space.all_extents):
            lines.append("  if this is a buffer of the design's own, give its Sram scratch=True")
        elif port.kind == "sram" and rule != "stray write":
            lines.append("  if it is meant to read words that it has no use for, leave out enable=")
    if burst.beats and (port.kind == "axi4" or rule in _TOLD):
        words = access_words(*burst[:5], port.kind == "axi4")
        within = next(filter(lambda n: n.address <= burst.address < n.end, space.extents), None)
        lines.append(
            f"  the access: {words}, taken at cycle {burst.cycle}"
            + (f", from {within.element(burst.address)}" if within else "")
        )
    return Failure(f"{name} {rule}", tuple(lines), cycle)


def _stray(space: AddressSpace, on: Channel, rule: str, address: int, cycle: int) -> Iterator[str]:
    verb = "writes" if rule == "stray write" else "reads"
    said = f"{on.memory} {verb} {address:#x} at cycle {cycle}"

    def distance(extent: Extent) -> int:
        return max(extent.address - address, address - extent.end + 1, 0)

    nearest = min([*space.all_extents, *reversed(space.released)], key=distance, default=None)
    if nearest is None or distance(nearest) > NEAR:
        regions = ", ".join(map(str, space.extents[:6])) + ", ..." * (len(space.extents) > 6)
        yield f"{rule}: {said}, which is in no region"
        yield f"  the regions: {regions or 'none'}"
    elif apart := distance(nearest):
        end, side = (0, "before") if address < nearest.address else (nearest.size - 1, "past")
        edge = nearest.element(nearest.address + end) if nearest.size else nearest.name
        yield (
            f"{rule}: {said}, {apart:,} byte{'s' * (apart > 1)} {side} {edge}, the "
            f"{'start' if side == 'before' else 'end'} of {nearest}"
        )
        if side == "past" and verb == "reads" and nearest.readable and not nearest.is_released:
            yield "  if it is meant to read ahead, give its port reads_ahead= in bytes"
    elif nearest.is_released:
        yield f"{rule}: {said}, which was {nearest.element(address)} until that was released"
    elif rule == "read of unwritten bytes":
        yield f"{rule}: {said}, which is {nearest.element(address)}; no write to it has landed"
    else:
        only = "read" if verb == "writes" else "written"
        yield f"{rule}: {said}, which is {nearest.element(address)}; it may only be {only}"
        yield f"  to allow this, give it {'writable' if verb == 'writes' else 'readable'}=True"


def hang(core: Core, space: AddressSpace, subject: str, awaited: str) -> Failure:
    """What the design owes the memory is the likelier cause, so it comes first."""
    idle, now = core.gauges.patience, core.gauges.cycle - 1
    since = max(0, now - idle)
    line = f"hang: waiting for {awaited}; nothing has moved for {idle:,} cycles from cycle {since}"
    core.call["blame"]()
    if found := core.verdict():
        owed = broken_rule(core, space, found | {"cycle": since})
        return Failure(owed.kind, (*owed.lines, line), since)
    stuck = [
        f"{each.stream.prefix} has {count:,} beat{'s' * (count > 1)} to give, and no "
        + each.words.get("tready", "tready")
        for each in core.wiring.sources
        if not each.memory and (count := core.look(each.name).queued)
    ]
    return Failure(f"{subject} hang", (line, *(f"  {each}" for each in stuck)), since)


def runaway(core: Core, awaited: str) -> Failure:
    lines = (
        f"runaway: waiting for {awaited}; the design has moved over "
        f"{core.gauges.most_transfers:,} beats by cycle {core.gauges.cycle - 1}",
        "  if it needs more, raise the bench's most_transfers",
    )
    return Failure("runaway", lines, core.gauges.cycle - 1)
