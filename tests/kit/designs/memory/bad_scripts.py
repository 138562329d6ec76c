"""Each breaks one rule. It gives the failure's kind, and phrases of its message."""

from functools import partial

import numpy as np
from good_scripts import served
from scripting import FIXED, WRAP, Burst, script

from npu_dv.kit.ports.traffic import Stalls, Traffic

# So that every beat waits at least a cycle
WAITING = Traffic(ready_after_valid=True)


def _pages(manager, host):
    return host.place("pages", manager.junk(0x5000), address=0, writable=True)


async def _one_burst(channel, burst, manager, host):
    _pages(manager, host)
    await (manager.read(burst) if channel == "ar" else manager.write(burst))


WRONG_BURSTS = [
    ("reserved burst", Burst(0x100, burst=3)),
    ("size over the bus", Burst(0x100, size=3)),
    *(("wrap length", Burst(0x100, n - 1, burst=WRAP)) for n in (1, 3, 32)),
    ("wrap alignment", Burst(0x102, 3, burst=WRAP)),
    ("fixed length", Burst(0x100, 16, burst=FIXED)),
    ("4 KiB boundary", Burst(0xFFC, 1)),
    ("4 KiB boundary", Burst(0x1F01, 255, 0)),
    ("exclusive access", Burst(0x104, 1, lock=1)),  # not aligned to its whole size
    ("exclusive access", Burst(0x180, 2, lock=1)),  # no power of two
    ("exclusive access", Burst(0x100, 31, 0, lock=1)),  # over 16 beats
    *(("reserved cache", Burst(0x100, cache=n)) for n in (4, 9)),
]
for number, (rule, burst) in enumerate(WRONG_BURSTS):
    for channel in ("aw", "ar") if WRONG_BURSTS[number - 1][0] != rule else ("ar",):
        script(f"memory_{channel} {rule}", f"{burst.addr:#x}", name=f"{channel} {rule} {number}")(
            partial(_one_burst, channel, burst)
        )


async def _one_write(burst, options, manager, host):
    _pages(manager, host)
    await manager.write(burst, **options)


for title, (rule, burst, options) in {
    "early wlast": ("early wlast", Burst(0x100, 2), {"last": [0, 1, 1]}),
    "missing wlast": ("missing wlast", Burst(0x100, 2), {"last": [0, 0, 0]}),
    "strobe below an unaligned start": ("stray strobe", Burst(0x102, 1), {"strobes": [14, 15]}),
    "strobe beside a narrow beat": ("stray strobe", Burst(0x100, 1, 1), {"strobes": [3, 3]}),
    "strobe in a later FIXED beat": (
        "stray strobe",
        Burst(0x101, 1, 2, FIXED),
        {"strobes": [14, 15]},
    ),
}.items():
    script(f"memory_w {rule}", f"{burst.addr:#x}", name=title)(partial(_one_write, burst, options))


@script("memory_w early wlast", "0x100")
async def early_wlast_before_its_address(manager, host):
    _pages(manager, host)
    manager.data(Burst(0x100, 1))
    await host.idle(10)
    manager.address("aw", Burst(0x100, 2))
    await manager.receive("b", 1)


async def _spoilt(channel, fault, position, manager, host):
    _pages(manager, host)
    await manager.spoil(channel, fault, position)
    if fault == "valid in reset":
        await host.reset()
    elif channel in ("ar", "r"):
        await manager.read(Burst(0x100))
    elif channel == "obi":
        await manager.obi(0x100, we=1)
    elif channel == "sram":
        await manager.sram(0x40, we=1)
    else:
        await manager.write(Burst(0x100))


def _handshake(channel, fault, rule, signal, position=0, **options):
    owner = {"obi": "obi_a", "sram": "fast_request"}.get(channel, f"memory_{channel}")
    script(f"{owner} {rule}", signal, name=f"{channel} {fault} {position}", **options)(
        partial(_spoilt, channel, fault, position)
    )


ADDRESS_BITS = {"addr": 63, "id": 64, "len": 66, "size": 74, "burst": 77, "lock": 79}
ADDRESS_BITS |= {"cache": 80, "prot": 86}
PAYLOADS = {
    "aw": {f"aw{name}": bit for name, bit in ADDRESS_BITS.items()},
    "w": {"wdata": 31, "wstrb": 32, "wlast": 36},
    "ar": {"araddr": 2, "arprot": 84},
    "obi": {"addr": 2, "wdata": 32, "be": 67, "we": 68},
}
for channel, signals in PAYLOADS.items():
    valid = "req" if channel == "obi" else f"{channel}valid"
    _handshake(channel, "drops", "valid dropped", valid, traffic=WAITING)
    _handshake(channel, "valid in reset", "valid in reset", valid)
    _handshake(channel, "unknown valid", "unknown handshake", valid, needs_x=True)
    for signal, bit in signals.items():
        _handshake(channel, "changes", "payload changed", f"see {signal}", bit, traffic=WAITING)
        if signal in ("awaddr", "awlen", "wdata", "wstrb", "arprot", "addr"):
            _handshake(
                channel, "unknown bit", "unknown payload", f"see {signal}", bit, needs_x=True
            )
for channel in ("b", "r"):
    _handshake(channel, "unknown ready", "unknown handshake", f"{channel}ready", needs_x=True)
_handshake("sram", "unknown valid", "unknown handshake", "fast_en", needs_x=True)
_handshake("sram", "unknown bit", "unknown payload", "address", needs_x=True)
_handshake(
    "w",
    "waits for the other",
    "data waits for awready",
    "wvalid",
    traffic=served(order="data_first"),
)


@script("memory_aw address owed", "hang", traffic=served(order="address_first"))
async def address_waits_for_wready(manager, host):
    await _spoilt("aw", "waits for the other", 0, manager, host)


@script("memory_w data owed", "0x100")
async def data_owed(manager, host):
    _pages(manager, host)
    manager.address("aw", Burst(0x100, 3))
    manager.data(Burst(0x100, 1), last=[0, 0])


@script("memory_aw address owed")
async def address_owed(manager, host):
    manager.data(Burst(0x100))


@script("memory_b response not taken")
async def write_response_not_taken(manager, host):
    _pages(manager, host)
    await manager.spoil("b", "never ready")
    manager.address("aw", Burst(0x100))
    manager.data(Burst(0x100))


@script("memory_r response not taken")
async def read_data_not_taken(manager, host):
    _pages(manager, host)
    await manager.spoil("r", "never ready")
    manager.address("ar", Burst(0x100))


async def _obi_enables(address, enables, manager, host):
    _pages(manager, host)
    await manager.obi(address, be=enables, we=1)


for title, request in {"none": (0x100, 0), "apart": (0x100, 5), "below": (0x102, 6)}.items():
    script("obi_a byte enables", f"{request[0]:#x}", name=f"byte enables {title}")(
        partial(_obi_enables, *request)
    )


async def _beside_regions(access, manager, host):
    host.place("source", np.zeros((2, 3), np.int16), address=0x100)
    host.reserve("target", (2, 3), np.int8, address=0x201)
    host.reserve("scratch", (2, 4), np.int16, address=0x300, readable=True)
    await manager.write(Burst(0x300))
    await access(manager)
    await host.idle(20)


STRAYS = {
    "memory_ar stray read": [
        (lambda m: m.read(Burst(0x100, 3)), "1 byte past source[1, 2]", "0x10c"),
        (lambda m: m.read(Burst(0xFC, 1)), "before source[0, 0]", "0xfc"),
        (lambda m: m.read(Burst(0x204)), "target[1, 0]; it may only be written"),
        (lambda m: m.read(Burst(2**32 + 0x100)), "0x100000100", "in no region"),
    ],
    "lite_ar stray read": [(lambda m: m.send("fetch", addr=0x120), "source", "0x120")],
    "memory_w stray write": [
        (lambda m: m.write(Burst(0x204)), "1 byte past target[1, 2]", "0x207"),
        (lambda m: m.write(Burst(0x200)), "1 byte before target[0, 0]", "0x200"),
        (lambda m: m.write(Burst(0x108)), "source[1, 1]; it may only be read", "0x108"),
    ],
    "memory_ar read of unwritten bytes": [
        (lambda m: m.read(Burst(0x300, 2)), "scratch[0, 2]", "0x304")
    ],
    "obi_a stray read": [(lambda m: m.obi(0x10C), "source", "0x10c")],
    "obi_a stray write": [(lambda m: m.obi(0x204, we=1), "target", "0x207")],
    "obi_a read of unwritten bytes": [(lambda m: m.obi(0x308), "scratch[1, 0]")],
    "fast_request stray read": [(lambda m: m.sram(0x43), "source", "0x10c")],
    "fast_request stray write": [(lambda m: m.sram(0x81, we=1), "target", "0x207")],
    "fast_request read of unwritten bytes": [(lambda m: m.sram(0xC2), "scratch[1, 0]")],
}
for kind, accesses in STRAYS.items():
    for number, (access, *says) in enumerate(accesses):
        script(kind, *says, name=f"{kind} {number}")(partial(_beside_regions, access))


@script("memory_ar stray read", "0x100")
async def read_after_release(manager, host):
    source = host.place("source", manager.junk(4), address=0x100)
    await manager.read(Burst(0x100))
    host.release(source)
    await manager.read(Burst(0x100))


@script("result not written", "target[1, 2]", "0x106")
async def result_not_written(manager, host):
    target = host.reserve("target", (2, 4), address=0x100)
    await manager.write(Burst(0x100, 1), strobes=[15, 0b1011])
    host.fetch(target)


@script("early done", "target[0]", "0x100", traffic=served(latency=30))
async def early_done(manager, host):
    """The SRAM's word stands for a done that does not wait for the write's response."""
    target = host.reserve("target", 4, address=0x100)
    host.place("flag", manager.junk(4), address=0)
    manager.address("aw", Burst(0x100))
    await manager.data(Burst(0x100))
    await manager.sram(0)
    host.fetch(target)


@script("runaway", traffic=Traffic(sink=Stalls(0.2)))
async def runaway(manager, host):
    _pages(manager, host)
    host.most_transfers = 100
    await manager.read(Burst(0x100, 255))


@script("wrong value")
async def sram_that_does_not_hold(manager, host):
    host.place("word", np.uint32([0x12345678]), address=0x4000)
    await manager.spoil("sram", "late")
    manager.expect("word", await manager.sram(0, slow=1), 0x12345678)
