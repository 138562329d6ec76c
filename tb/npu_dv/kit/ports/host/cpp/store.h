// One address space of named regions. Their bytes are arrays that Python owns.
#pragma once
#include "basics.h"

struct Region {
    u64 address, size;
    u8* bytes;
    u32* landed;  // for each byte: 0 if it was never written, or else the cycle plus one
    bool readable, writable, whole;  // whole: the host has written all of it

    bool has(u64 start, u64 count = 1) const {
        return start - address < size && count <= size - (start - address);
    }
};

struct Store {
    struct Fault {
        u64 first, last;
        u32 response;
    };
    struct Breach {
        const char* rule = nullptr;
        u64 address = 0;
    };

    std::map<u64, Region> regions;
    std::vector<Fault> faults;
    Xorshift junk;

    void release(u64 address) { regions.erase(address), recent = nullptr; }

    const Region* at(u64 address) {
        if (recent && recent->has(address)) return recent;
        auto after = regions.upper_bound(address);
        if (after == regions.begin() || !(--after)->second.has(address)) return nullptr;
        return recent = &after->second;
    }

    bool is_all_readable(u64 start, u64 count) {
        const Region* region = at(start);
        return region && region->readable && region->whole && region->has(start, count);
    }

    // A bus reads whole words, so one byte of a region entitles a beat to the others.
    Breach check_read(u64 start, u32 count, u64 ahead) {
        if (is_all_readable(start, count)) return {};
        bool touches = false;
        for (u32 n = 0; n < count; ++n) {
            const Region* region = at(start + n);
            if (!region || !region->readable) continue;
            touches = true;
            if (!follows_written(*region, start + n - region->address, ahead))
                return {"read of unwritten bytes", start + n};
        }
        return touches || follows_region(start, ahead) ? Breach{} : Breach{"stray read", start};
    }

    bool is_writable(u64 address) {
        const Region* region = at(address);
        return region && region->writable;
    }

    u32 response(u64 start, u64 count) const {
        for (const Fault& fault : faults)
            if (start <= fault.last && start + (count - 1) >= fault.first) return fault.response;
        return 0;
    }

    void scramble(u8* out, u32 count) {
        for (u32 n = 0; n < count; ++n) out[n] = junk.next() >> 11;
    }

    void read(u64 start, u32 count, u8* out) {
        if (is_all_readable(start, count)) {
            memcpy(out, recent->bytes + (start - recent->address), count);
            return;
        }
        scramble(out, count);
        for (u32 n = 0; n < count; ++n) {
            const Region* region = at(start + n);
            u64 offset = region ? start + n - region->address : 0;
            if (region && region->readable && region->landed[offset]) out[n] = region->bytes[offset];
        }
    }

    void write(u64 address, u8 value, u8 bits, u64 cycle) {
        if (!is_writable(address)) return;
        u64 offset = address - recent->address;
        if (bits != 0xFF && !recent->landed[offset]) scramble(recent->bytes + offset, 1);
        recent->bytes[offset] = (recent->bytes[offset] & ~bits) | (value & bits);
        recent->landed[offset] = cycle + 1;
    }

private:
    const Region* recent = nullptr;

    static bool follows_written(const Region& region, u64 offset, u64 ahead) {
        for (u64 back = 0; back <= std::min(ahead, offset); ++back)
            if (region.landed[offset - back]) return true;
        return false;
    }

    bool follows_region(u64 address, u64 ahead) const {
        for (auto each = regions.upper_bound(address); each != regions.begin();) {
            const Region& region = (--each)->second;
            if (region.readable) return address - region.address - region.size < ahead;
        }
        return false;
    }
};
