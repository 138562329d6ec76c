// One valid and ready handshake: its stalls, its rules, and the beats that Python sends or gets.
#pragma once
#include "basics.h"

struct Channel {
    enum Flag { VALID = 1, READY = 2, MISTIMED = 4, OUT_OF_RESET = 8 };  // as harness.py packs them

    const int number, seen_at, driven_at, words;
    const bool is_source, is_inner, is_memory, is_register, pauses, stable, quiet, poison, known;
    const Field last, keep;
    std::vector<int> answers;  // sources, each of whose beats must come before its own

    Stalls stalls;
    bool ready_after_valid = false;

    // This cycle
    bool valid = false, ready = false, moves = false, paused = false;
    const u32* payload = nullptr;
    // For the next: what we drive, and whether only a stall or a latency of ours is in the way
    bool driving = false, able = false;
    std::vector<u32> beat;

    u64 moved = 0, states = 0, waiting_since = 0;
    std::vector<u32> queue;
    size_t queue_at = 0;
    // For each beat: the cycle, {held, last} and, from a sink, the payload
    std::vector<u32> log;
    u64 logged = 0, logged_packets = 0;

    Channel(int number, const Settings& s)
        : number(number), seen_at(s("seen_at")), driven_at(s("driven_at")), words(s("words")),
          is_source(s("source")), is_inner(s("inner")), is_memory(s("memory")),
          is_register(s("register")), pauses(s("pauses")),
          stable(s("stable")), quiet(s("quiet")), poison(s("poison")), known(s("known")),
          last(s, "last"), keep(s, "keep"), beat(words), held(words) {
        for (const char* name : {"answers0", "answers1"})
            if (s(name, NEVER) != NEVER) answers.push_back(s(name));
    }

    bool has_queued() const { return queue_at < queue.size() || (is_source && driving); }
    bool may_offer() const { return !driving && !paused; }
    // Returns the beat, all zero, to fill in
    u32* offer() {
        driving = is_fresh = true;
        std::fill(beat.begin(), beat.end(), 0);
        return beat.data();
    }

    // `unknown` marks the bits of `seen` that are X or Z, where the simulator has those.
    void sample(const u32* seen, const u32* unknown, Verdict& verdict) {
        u32 flags = seen[seen_at], unknown_flags = unknown ? unknown[seen_at] : 0;
        bool is_running = flags & OUT_OF_RESET, was_held = is_held;
        valid = flags & VALID, ready = flags & READY, moves = is_running && valid && ready;
        payload = is_source ? beat.data() : seen + seen_at + 1;
        is_held = is_running && valid && !ready;
        if (was_in_reset && (quiet || is_running) && (flags | unknown_flags) & VALID) {
            verdict.broken("valid in reset", number);
        } else if (is_running) {
            states |= 1 << (2 * valid + ready);
            if (unknown_flags & (VALID | READY)) verdict.broken("unknown handshake", number);
            else if (flags & MISTIMED) verdict.broken("wrong latency", number);
            else if (!is_source) check_payload(was_held, unknown, verdict);
        }
        was_in_reset = !is_running;
        if (is_held && !was_held) {
            waiting_since = verdict.cycle;
            std::copy_n(payload, words, held.begin());
        }
        if (!moves) return;
        ++moved;
        if (is_source) driving = false;
        if (!is_memory) note(verdict.cycle, was_held);
    }

    void offer_queued() {
        able = queue_at < queue.size();
        if (!able || !may_offer()) return;
        std::copy_n(&queue[queue_at], words, offer());
        if ((queue_at += words) == queue.size()) queue.clear(), queue_at = 0;
    }

    // An idle source drives junk, so that a design that reads an idle bus is caught.
    void drive(u32* driven, u32* unknown) {
        if (!is_source)
            driving = !pauses || (able && !paused && (!ready_after_valid || is_held));
        driven[driven_at] = driving;
        if (!is_source || !(is_fresh || was_driving != driving)) return;
        bool is_junk = poison && !driving;
        for (int n = 0; n < words; ++n) {
            driven[driven_at + 1 + n] = is_junk ? ~beat[n] : beat[n];
            unknown[driven_at + 1 + n] = is_junk ? ~0u : 0;
        }
        is_fresh = false, was_driving = driving;
    }

    bool is_our_turn() const { return able && (is_source ? !valid : is_held); }

    void reset() {
        driving = able = false;
        queue.clear(), queue_at = 0, moved = 0;
    }

private:
    bool is_held = false, was_in_reset = false, is_fresh = true, was_driving = false;
    std::vector<u32> held;

    void check_payload(bool was_held, const u32* unknown, Verdict& verdict) const {
        if (was_held && stable && !valid) return verdict.broken("valid dropped", number);
        if (was_held && stable && !std::equal(held.begin(), held.end(), payload))
            return verdict.broken("payload changed", number, nullptr, 0, last_change());
        if (!valid || !unknown || !known) return;
        const u8* bytes = reinterpret_cast<const u8*>(unknown + seen_at + 1);
        for (int n = 4 * words - 1; n >= 0; --n)
            if (bytes[n] && (n >= keep.bits || keep.bit(payload, n)))
                return verdict.broken("unknown payload", number, nullptr, 0, 8 * n + 31 - __builtin_clz(bytes[n]));
    }

    // The highest bit that differs, as strobes lie above the data that they mask
    u64 last_change() const {
        int n = words - 1;
        while (held[n] == payload[n]) --n;
        return 32 * n + 31 - __builtin_clz(held[n] ^ payload[n]);
    }

    void note(u64 cycle, bool was_held) {
        bool ends = last.of(payload, 1);
        ++logged, logged_packets += ends;
        log.push_back(cycle);
        log.push_back(2 * was_held + ends);
        if (!is_source && !is_inner) log.insert(log.end(), payload, payload + words);
    }
};
