// Settings as Python words them, fields of a beat, randomness, and the first broken rule.
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

using u8 = uint8_t;
using u32 = uint32_t;
using u64 = uint64_t;
constexpr u64 NEVER = ~u64(0);

// One line of name=number words
struct Settings {
    std::map<std::string, u64> values;

    explicit Settings(const char* text) {
        while (const char* equals = strchr(text, '=')) {
            char* end;
            values[std::string(text, equals)] = strtoull(equals + 1, &end, 10);
            text = end + (*end == ' ');
        }
    }
    u64 operator()(const std::string& name, u64 absent = 0) const {
        auto found = values.find(name);
        return found == values.end() ? absent : found->second;
    }
};

// Some bits of a beat; none if the design lacks that signal
struct Field {
    int at = 0, bits = 0;

    Field() = default;
    Field(const Settings& settings, const std::string& name)
        : at(settings(name + ".at")), bits(settings(name + ".bits")) {}

    bool bit(const u32* beat, int n) const { return beat[(at + n) / 32] >> (at + n) % 32 & 1; }
    u64 of(const u32* beat, u64 absent = 0) const {
        u64 value = 0;
        for (int done = 0; done < std::min(bits, 64); done += 32 - (at + done) % 32)
            value |= u64(beat[(at + done) / 32] >> (at + done) % 32) << done;
        return !bits ? absent : bits < 64 ? value & ((u64(1) << bits) - 1) : value;
    }
    // Into a beat in which it is still zero
    void put(u32* beat, u64 value) const {
        if (bits < 64) value &= (u64(1) << bits) - 1;
        for (int done = 0; done < std::min(bits, 64); done += 32 - (at + done) % 32)
            beat[(at + done) / 32] |= u32(value >> done) << (at + done) % 32;
    }
};

struct Xorshift {
    u32 state = 1;

    u32 next() {
        state ^= state << 13;
        state ^= state >> 17;
        return state ^= state << 5;
    }
    u32 below(u64 count) { return next() * count >> 32; }
};

// The same sequence as Stalls.pauses in traffic.py
struct Stalls {
    Xorshift random;
    u32 threshold = 0, longest = 1, left = 0, holds = 0, hold = 0, gap = 1, passed = 0;

    bool paused() {
        bool is_paused = left;
        if (left) {
            --left;
        } else if (threshold && (random.next() & 0xFFFF) < threshold) {
            is_paused = true;
            left = (random.state >> 16) * longest >> 16;
        }
        if (holds) {
            u32 before = gap + holds - 1;
            is_paused |= ++passed > before && hold;
            if (passed == before + hold) --holds, passed = 0;
        }
        return is_paused;
    }
};

struct Burst {
    enum Kind { FIXED, INCR, WRAP, RESERVED };
    u64 address = 0, id = 0, cycle = 0;
    u32 beats = 1, bytes = 1, kind = INCR;

    // The first byte of a beat. It ends with the next multiple of `bytes`.
    u64 start_of(u32 beat) const {
        if (!beat || kind == FIXED) return address;
        u64 onward = (address & ~u64(bytes - 1)) + u64(beat) * bytes, span = u64(beats) * bytes;
        return kind == WRAP ? address / span * span + onward % span : onward;
    }
    u32 length_from(u64 start) const { return bytes - (start & (bytes - 1)); }
};

// failures.py has the words for each rule.
struct Verdict {
    u64 cycle = 0;
    std::string first;
    std::set<std::string> waived;  // each is a channel's number, a space and a rule

    void broken(const char* rule, int channel, const Burst* burst = nullptr, u64 address = 0,
                u64 beat = 0) {
        using std::to_string;
        if (!first.empty() || waived.count(to_string(channel) + " " + rule)) return;
        first = std::string("{\"rule\": \"") + rule + "\", \"channel\": " + to_string(channel) +
                ", \"cycle\": " + to_string(cycle) + ", \"address\": " + to_string(address) +
                ", \"beat\": " + to_string(beat);
        if (burst)
            first += ", \"burst\": [" + to_string(burst->address) + ", " + to_string(burst->beats) +
                     ", " + to_string(burst->bytes) + ", " + to_string(burst->kind) + ", " +
                     to_string(burst->id) + ", " + to_string(burst->cycle) + "]";
        first += "}";
    }
};
