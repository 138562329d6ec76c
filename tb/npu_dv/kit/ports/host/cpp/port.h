// What the kinds of memory port share: their traffic, their log and their bins.
#pragma once
#include "channel.h"
#include "store.h"

// The latest accesses of all ports. core.py has the same layout.
struct AccessLog {
    struct Entry {
        u64 address, id, first_cycle, last_cycle, port, is_write, beats, bytes, kind, response;
    };
    static constexpr u64 SIZE = 1 << 13;
    std::vector<Entry> ring = std::vector<Entry>(SIZE);
    u64 count = 0;

    u64 begin(int port, bool is_write, const Burst& b) {
        ring[count % SIZE] = {b.address, b.id, b.cycle, NEVER, u64(port), is_write, b.beats, b.bytes, b.kind, 0};
        return count++;
    }
    void end(u64 entry, u64 cycle, u32 response) {
        if (entry < count && count - entry <= SIZE)
            ring[entry % SIZE].last_cycle = cycle, ring[entry % SIZE].response = response;
    }
};

struct Shared {
    Verdict verdict;
    Store store;
    AccessLog log;
    std::deque<Channel> channels;
};

// As TRAITS in memory_port.py
enum Trait {
    SINGLE, SEVERAL, IS_FIXED, IS_WRAP, NARROW, UNALIGNED, PARTIAL_STROBES, PAGE_END, OUTSTANDING,
    REORDERED, INTERLEAVED, DATA_FIRST, IS_ERROR, TRAITS
};

// A request from its address to its response
struct Access : Burst {
    struct Byte {
        u64 address;
        u8 value, bits;
    };
    bool is_write = false;
    u64 due = 0, entry = 0;
    u32 done = 0, response = 0;  // done: its beats so far
    std::vector<Byte> written;
};

struct Port {
    enum Order { ANY, ADDRESS_FIRST, DATA_BEFORE_ADDRESS };

    u64 hits[2][TRAITS] = {};

    Port(int number, const Settings& s, Shared& shared)
        : number(number), width(s("bytes")), base(s("base")), ahead(s("reads_ahead")),
          shared(shared), verdict(shared.verdict), store(shared.store) {}
    virtual ~Port() = default;

    virtual void step() = 0;
    virtual void land() {}  // after every port's step
    virtual void reset() = 0;
    virtual bool is_busy() const { return false; }
    virtual void blame() {}  // for standing still while busy

    void set_traffic(const Settings& s) {
        latency = s("latency"), jitter = s("jitter"), outstanding = s("outstanding");
        reorder = s("reorder"), interleave = s("interleave"), order = s("order");
        random.state = s("seed");
    }

protected:
    const int number;
    const u32 width;
    const u64 base, ahead;
    Shared& shared;
    Verdict& verdict;
    Store& store;
    u64 latency = 1, jitter = 0, outstanding = 1, order = ANY;
    bool reorder = false, interleave = false;
    Xorshift random;

    Channel* channel(const Settings& s, const char* name) {
        return s(name, NEVER) == NEVER ? nullptr : &shared.channels[s(name)];
    }

    // What a step offers is on the pins in the next cycle.
    u64 due_cycle() { return verdict.cycle + latency - 1 + (jitter ? random.below(jitter + 1) : 0); }

    void begin(Access& access, bool overlaps) {
        u64* bins = hits[access.is_write];
        u64 last = access.start_of(access.beats - 1);
        ++bins[access.beats > 1 ? SEVERAL : SINGLE];
        bins[IS_FIXED] += access.kind == Burst::FIXED;
        bins[IS_WRAP] += access.kind == Burst::WRAP;
        bins[NARROW] += access.bytes < width;
        bins[UNALIGNED] += access.address % access.bytes != 0;
        bins[PAGE_END] += (last + access.length_from(last)) % 4096 == 0;
        bins[OUTSTANDING] += overlaps;
        access.entry = shared.log.begin(number, access.is_write, access);
    }

    void end(const Access& access, u64 cycle) {
        hits[access.is_write][IS_ERROR] += access.response != 0;
        if (!access.response)
            for (auto [address, value, bits] : access.written) store.write(address, value, bits, cycle);
        shared.log.end(access.entry, cycle, access.response);
    }

    void check_read(const Channel& on, const Access& access, u64 start, u32 count, u32 beat = 0) {
        if (auto [rule, address] = store.check_read(start, count, ahead); rule)
            verdict.broken(rule, on.number, &access, address, beat);
    }

    void take_byte(const Channel& on, Access& access, u64 address, u8 value, u8 bits = 0xFF) {
        if (!store.is_writable(address))
            verdict.broken("stray write", on.number, &access, address, access.done);
        access.response = std::max(access.response, store.response(address, 1));
        access.written.push_back({address, value, bits});
    }
};
