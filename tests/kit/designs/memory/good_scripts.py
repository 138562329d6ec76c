"""What the specifications allow, and what the memory must then do."""

from dataclasses import replace

import numpy as np
from scripting import FIXED, WRAP, Burst, live_bytes, script, seeded_rounds

from npu_dv.kit.ports.traffic import MemoryTraffic, Stalls, Traffic

SHARED = 0xFEDC_BA98_FFFF_FF00, 512  # across 4 KiB and 4 GiB, with the top bit set
STALLS = Traffic.random(0.4, 3, longest=4)


def served(**options):
    return Traffic(memory=MemoryTraffic(**options))


async def any_bursts(manager, host):
    """Narrow, unaligned, FIXED and WRAP, with sparse strobes. Returns all that was read."""
    (start, size), seen = SHARED, []
    memory, rounds = seeded_rounds(manager.seed, start, size)
    region = host.place("shared", memory.copy(), address=start, writable=True)
    for write, data, strobes, reads in rounds:
        response = await manager.write(write, data, strobes)
        manager.expect("b", [response["id"][0], response["resp"][0]], [write.id, 0])
        for beat, word, strobe in zip(write.beats(), data, strobes, strict=True):
            for each in (n for n in beat if strobe >> n % 4 & 1):
                memory[each - start] = word >> 8 * (each % 4) & 255
        for read in reads:
            beats = await manager.read(read)
            seen += (found := live_bytes(read, beats["data"]))
            manager.expect("r", found, [memory[n - start] for each in read.beats() for n in each])
            manager.expect("rlast", beats["end"], [0] * read.len + [1])
            manager.expect("rid", beats["id"] + 4 * beats["resp"], [read.id] * (read.len + 1))
    return np.array(seen), host.compare("shared", region, memory)


for name, traffic in {
    "calm": Traffic(),
    "stalled": replace(STALLS, memory=MemoryTraffic(5, 9, reorder=True, interleave=True)),
    "ready after valid": Traffic(ready_after_valid=True),
    "address first": replace(STALLS, memory=MemoryTraffic(order="address_first")),
    "data first": replace(STALLS, memory=MemoryTraffic(order="data_first")),
}.items():
    script(name=f"any bursts, {name}", traffic=traffic)(any_bursts)


@script()
async def each_rules_limit(manager, host):
    host.place("page", manager.junk(4096), address=0x3000, writable=True)
    for burst in (
        Burst(0x3C00, 255),
        Burst(0x3FFF),
        Burst(0x3FF3, 3),  # its first beat has one byte, so it ends with the page
        Burst(0x3FFC, 15, burst=FIXED),
        Burst(0x3FFC, 15, burst=WRAP),
        Burst(0x3FFE, 1, 1, WRAP),
        Burst(0x3040, 15, lock=1),
        Burst(0x3003, 0, 0, lock=1),
        *(Burst(0x3000, cache=n, prot=n % 8) for n in (0, 1, 2, 3, 6, 7, 10, 11, 14, 15)),
    ):
        await manager.write(burst)
        await manager.read(burst)


@script()
async def sparse_addresses(manager, host):
    """Regions whose addresses differ only in a high bit are apart."""
    places = [0, *(1 << bit for bit in (12, 16, 31, 32, 33, 47, 63)), 2**64 - 4]
    regions = [host.reserve(f"at_{n}", 1, np.uint32, address=x) for n, x in enumerate(places)]
    for number, address in enumerate(places):
        await manager.write(Burst(address), number + 1)
    manager.expect("words", [host.fetch(each)[0] for each in regions], np.arange(len(places)) + 1)


@script()
async def ragged_regions(manager, host):
    """A read may take a whole word, and a beat with no strobe may lie anywhere."""
    host.place("source", np.uint8([1, 2, 3, 4]), address=0x103)
    target = host.reserve("target", 2, np.uint8, address=0x203)
    data = (await manager.read(Burst(0x100, 1)))["data"]
    manager.expect("source", [data[0] >> 24, data[1] & 0xFFFFFF], [1, 0x040302])
    await manager.write(Burst(0x200, 3), strobes=[8, 1, 0, 0])
    host.compare("target", target, np.uint8([0x44, 0x11]))


async def _many_reads(manager, host):
    """The ids of the beats as they came. Those of one id must be in order."""
    words = np.arange(256, dtype=np.uint32)
    host.place("words", words, address=0x1000)
    for n in range(32):
        manager.address("ar", Burst(0x1000 + 32 * n, 7, id=n % 4))
    beats = await manager.receive("r", 256)
    for each in range(4):
        own = beats["id"] == each
        manager.expect("data", beats["data"][own], words.reshape(8, 4, 8)[:, each].ravel())
        manager.expect("rlast", beats["end"][own], np.arange(64) % 8 == 7)
    bursts = beats["id"].reshape(32, 8)
    return [(beats["id"][beats["end"] == 1] != np.arange(32) % 4).any(), np.ptp(bursts, 1).any()]


@script(traffic=served(latency=4, jitter=40))
async def reads_in_order(manager, host):
    manager.expect("reordered, interleaved", await _many_reads(manager, host), [False, False])


@script(traffic=served(latency=4, jitter=40, reorder=True))
async def reads_reordered(manager, host):
    manager.expect("reordered, interleaved", await _many_reads(manager, host), [True, False])


@script(traffic=served(latency=4, jitter=40, reorder=True, interleave=True))
async def reads_interleaved(manager, host):
    manager.expect("reordered, interleaved", await _many_reads(manager, host), [True, True])


@script(traffic=served(latency=4, jitter=40, reorder=True))
async def writes_reordered(manager, host):
    """But of two with one id, the later is what stays."""
    target = host.reserve("target", 4, np.uint32, address=0x1000)
    for n in range(32):
        manager.address("aw", burst := Burst(0x1000 + 4 * (n % 4), id=n % 4))
        manager.data(burst, n)
    ids = (await manager.receive("b", 32))["id"]
    manager.expect("each id", np.bincount(ids), [8] * 4)
    manager.expect("reordered", (ids != np.arange(32) % 4).any(), True)
    host.compare("target", target, np.uint32([28, 29, 30, 31]))


@script(traffic=served(latency=20))
async def latency(manager, host):
    target = host.place("word", np.uint32([7]), address=0x100, writable=True)
    await manager.read(Burst(0x100))
    manager.expect("read", host.packet_ends("r")[0] - host.packet_ends("ar")[0], 20)
    manager.address("aw", Burst(0x100))
    await manager.data(Burst(0x100), 8)
    manager.expect("before the response", (await manager.sram(0x40))[0], 7)
    await manager.receive("b", 1)
    manager.expect("write", host.packet_ends("b")[0] - host.packet_ends("w")[0], 20)
    host.compare("word", target, np.uint32([8]))


@script(traffic=served(latency=30, outstanding=2))
async def outstanding(manager, host):
    host.place("word", np.uint32([7]), address=0x100)
    for _ in range(4):
        manager.address("ar", Burst(0x100))
    await manager.receive("r", 4)
    early = np.less(host.packet_ends("ar"), host.packet_ends("r")[0])
    manager.expect("taken before the first answer", early, [1, 1, 0, 0])


@script()
async def full_rate(manager, host):
    host.place("words", manager.junk(256), address=0x100, writable=True)
    for n in range(16):
        for channel in ("ar", "aw"):
            manager.address(channel, Burst(0x100 + 8 * n + 128 * (channel == "aw"), 1))
        manager.data(Burst(0, 1))
    await manager.receive("b", 16)
    await manager.receive("r", 32)
    manager.expect("cycles", [np.ptp(host.packet_ends(each)) for each in "rw"], [31, 30])


@script()
async def data_long_before_its_address(manager, host):
    target = host.reserve("target", 3, np.uint32, address=0x100)
    manager.data(Burst(0x100, 1), [1, 2])
    manager.data(Burst(0x108), 3)
    await host.idle(20)
    manager.address("aw", Burst(0x100, 1))
    manager.address("aw", Burst(0x108))
    await manager.receive("b", 2)
    host.compare("target", target, np.uint32([1, 2, 3]))


@script(traffic=STALLS)
async def error_responses(manager, host):
    words = host.place("words", np.uint32([1, 2, 3, 4]), address=0x100, writable=True)
    host.fault(words[1:2])
    host.fault(words[3:], "DECERR")
    manager.expect("rresp", (await manager.read(Burst(0x100, 3)))["resp"], [0, 2, 0, 3])
    responses = [(await manager.write(Burst(0x100 + 4 * n), 9))["resp"][0] for n in range(4)]
    manager.expect("bresp", responses, [0, 2, 0, 3])
    manager.expect("burst", (await manager.write(Burst(0x104, 1), 9))["resp"], 2)
    manager.expect(
        "err", (await manager.obi([0x100, 0x104, 0x104], 5, we=[0, 0, 1]))["err"], [0, 1, 1]
    )
    host.compare("words", words, np.uint32([9, 2, 9, 4]))
    await host.finish()
    host.place("again", np.uint32([1, 2]), address=0x100)
    manager.expect("afterwards", (await manager.read(Burst(0x100, 1)))["resp"], [0, 0])


@script()
async def reading_ahead(manager, host):
    host.place("source", np.uint64([5]), address=0x100)
    manager.send("fetch", addr=[0x100, 0x108, 0x110])
    manager.expect("source", (await manager.receive("fetched", 3))["data"][0], 5)


@script(traffic=STALLS)
async def one_address_space(manager, host):
    """Each port reads what another wrote."""
    host.reserve("low", 4, np.uint32, address=0x100, readable=True)
    host.reserve("high", 1, np.uint32, address=0x4010, readable=True)
    await manager.write(Burst(0x100), 11)
    await manager.obi(0x104, 22, we=1)
    await manager.sram([0x42, 0x43], [33, 44], we=1)
    await manager.sram(4, 55, we=1, slow=1)
    manager.send("fetch", addr=[0x100, 0x108])
    lite = (await manager.receive("fetched", 2))["data"]
    manager.expect("lite", lite, [22 << 32 | 11, 44 << 32 | 33])
    manager.expect("axi", (await manager.read(Burst(0x4010)))["data"], 55)
    manager.expect("obi", (await manager.obi([0x100, 0x108]))["data"], [11, 33])
    manager.expect("sram", await manager.sram([0x40, 0x41]), [11, 22])


async def obi_in_order(manager, host):
    """Back to back, so a read may follow a write of its word that has no response yet."""
    memory = manager.junk(16)
    region = host.place("words", memory.copy(), address=0x100, writable=True)
    word, data, we = (manager.rng.integers(0, top, 80) for top in (4, 2**32, 2))
    be = manager.rng.choice([1, 2, 4, 8, 3, 6, 12, 7, 14, 15], 80)
    lowest = np.log2(be & -be).astype(int) * manager.rng.integers(0, 2, 80)
    replies = await manager.obi(0x100 + 4 * word + lowest, data, be, we)
    for n in range(80):
        lanes = [each for each in range(4) if be[n] >> each & 1]
        carried = np.uint32([data[n] if we[n] else replies["data"][n]]).view(np.uint8)[lanes]
        if we[n]:
            memory.reshape(4, 4)[word[n], lanes] = carried
        manager.expect(f"request {n}", carried, memory.reshape(4, 4)[word[n], lanes])
    host.compare("words", region, memory)


script(name="obi, calm")(obi_in_order)
script(name="obi, stalled", traffic=replace(STALLS, memory=MemoryTraffic(3, 9, reorder=True)))(
    obi_in_order
)


@script(traffic=Traffic(Stalls(0.3), Stalls(0.3), memory=MemoryTraffic(9, 9)))
async def sram_latencies_and_masks(manager, host):
    """Whatever the traffic, an SRAM has its one latency."""
    fast = host.place("fast", np.uint32([0x11111111, 2]), port="fast", writable=True)
    slow = host.place("slow", np.uint32([0x11111111, 2]), port="slow", writable=True)
    words = [fast.word, fast.word, fast.word, fast.word + 1]
    found = await manager.sram(words, 0xAABBCCDD, 0b0110, we=[0, 1, 0, 0])
    manager.expect("a mask of bytes", found, [0x11111111, 0x11BBCC11, 2])
    words = [slow.word, slow.word, slow.word, slow.word + 1]
    found = await manager.sram(words, 0xAABBCCDD, 0b1100, we=[0, 1, 0, 0], slow=1)
    manager.expect("a mask of bits", found, [0x11111111, 0x9999DDDD, 2])
    await manager.spoil("sram", "late")
    manager.expect("held", await manager.sram(fast.word + 1), 2)


@script(needs_x=True)
async def unknown_bits_that_nothing_takes(manager, host):
    host.place("words", manager.junk(4), address=0x100, writable=True)
    await manager.spoil("w", "unknown bit", 31)
    await manager.write(Burst(0x100), strobes=[0b0111])
    await manager.spoil("obi", "unknown bit", 63)
    await manager.obi([0x100, 0x100], be=[0b0111, 15], we=[1, 0])
    await manager.spoil("sram", "unknown bit", 41)
    await manager.sram([0x40, 0x40], mask=[0b0111, 15], we=[1, 0])
