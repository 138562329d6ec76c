"""Bursts as the AXI4 specification lays them out, and the beats that make a manager send them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field

import numpy as np

from npu_dv.kit.ports.traffic import Traffic

FIXED, INCR, WRAP = range(3)
LANES = 4
CHANNELS = ("aw", "w", "ar", "obi", "sram", "b", "r")
FAULTS = ("none", "drops", "changes", "unknown valid", "unknown bit", "valid in reset")
FAULTS += ("waits for the other", "never ready", "unknown ready", "late")


@dataclass(frozen=True)
class Script:
    play: Callable
    kind: str | None = None  # of its failure
    says: tuple = ()
    traffic: Traffic = field(default_factory=Traffic)
    needs_x: bool = False


SCRIPTS = {}


def script(kind=None, *says, name=None, **options):
    def add(play):
        title = name or play.__name__
        assert title not in SCRIPTS
        SCRIPTS[title] = Script(play, kind, says, **options)
        return play

    return add


@dataclass(frozen=True)
class Burst:
    addr: int
    len: int = 0
    size: int = 2
    burst: int = INCR
    id: int = 0
    lock: int = 0
    cache: int = 0
    prot: int = 0

    def beats(self):
        """The addresses of the bytes that each may carry."""
        size, count = 1 << self.size, self.len + 1
        aligned, block = self.addr // size * size, size * count
        for n in range(count):
            start = self.addr if n == 0 or self.burst == FIXED else aligned + n * size
            if self.burst == WRAP:
                start = self.addr // block * block + start % block
            yield range(start, start // size * size + size)

    def strobes(self):
        return [sum(1 << each % LANES for each in beat) & 15 for beat in self.beats()]


def legal_burst(rng, start, size):
    """Any, within `size` bytes from `start`. Both are multiples of 64."""
    kind, log = int(rng.choice([FIXED, INCR, INCR, WRAP])), int(rng.integers(3))
    address, count = start + int(rng.integers(size)), int(rng.integers(1, 17))
    if kind == WRAP:
        address, count = address >> log << log, int(rng.choice([2, 4, 8, 16]))
    if kind == INCR:
        end = min(start + size, (address | 4095) + 1)
        count = min(count, (end >> log) - (address >> log))
    return Burst(address, count - 1, log, kind, int(rng.integers(4)))


def seeded_rounds(seed, start, size):
    """The first contents, and rounds of a write with its data and strobes, then some reads."""
    rng = np.random.default_rng(seed)
    first, rounds = rng.integers(0, 256, size, np.uint8), []
    for _ in range(30):
        write = legal_burst(rng, start, size)
        data = rng.integers(0, 2**32, write.len + 1).tolist()
        strobes = [each & int(rng.choice([15, rng.integers(16)])) for each in write.strobes()]
        rounds.append((write, data, strobes, [write, legal_burst(rng, start, size)]))
    return first, rounds


def live_bytes(burst, words):
    pairs = zip(burst.beats(), words, strict=True)
    return [int(word) >> 8 * (n % LANES) & 255 for beat, word in pairs for n in beat]


class Manager:
    def __init__(self, host, seed):
        self.host, self.seed, self.rng = host, seed, np.random.default_rng(seed)

    def junk(self, size):
        return self.rng.integers(0, 256, size, np.uint8)

    def expect(self, name, actual, expected):
        self.host.compare(
            name, *(np.atleast_1d(each).astype(np.int64) for each in (actual, expected))
        )

    def send(self, port, **fields):
        beats = {f"{port}_{name}": np.array(x, object, ndmin=1) for name, x in fields.items()}
        return self.host.send(port, **beats)

    async def receive(self, port, beats):
        found = await self.host.receive(port, beats)
        return {name.removeprefix(f"{port}_"): np.array(x) for name, x in found.items()}

    async def spoil(self, channel, fault, position=0):
        numbers = {"spoilt": CHANNELS.index(channel), "fault": FAULTS.index(fault)}
        await self.host.set(position=position, **numbers)

    def address(self, channel, burst):
        return self.send(channel, **asdict(burst))

    def data(self, burst, data=0x44332211, strobes=None, last=None):
        strobes = burst.strobes() if strobes is None else strobes
        last = [0] * (len(strobes) - 1) + [1] if last is None else last
        return self.send("w", data=data, strb=strobes, end=last)

    async def write(self, burst, *arguments, **options):
        self.address("aw", burst)
        self.data(burst, *arguments, **options)
        return await self.receive("b", 1)

    async def read(self, burst):
        self.address("ar", burst)
        return await self.receive("r", burst.len + 1)

    async def obi(self, addr, data=0, be=15, we=0):
        self.send("request", addr=addr, data=data, be=be, we=we)
        return await self.receive("reply", np.size(addr))

    async def sram(self, addr, data=0, mask=15, we=0, slow=0):
        await self.send("access", addr=addr, data=data, mask=mask, we=we, slow=slow)
        reads = np.count_nonzero(np.broadcast_to(we, np.shape(addr)) == 0)
        return (await self.receive("word", reads))["data"] if reads else await self.host.idle(2)
