// An AXI4 subordinate, which holds its manager to the specification's rules.
#pragma once
#include "port.h"

class Axi4 : public Port {
    struct AddressFields {
        Field address, id, length, size, kind, lock, cache;

        AddressFields(const Settings& s, const std::string& c)
            : address(s, c + ".addr"), id(s, c + ".id"), length(s, c + ".len"), size(s, c + ".size"),
              kind(s, c + ".burst"), lock(s, c + ".lock"), cache(s, c + ".cache") {}
    };
    static constexpr size_t MOST_EARLY_BEATS = 32;  // of write data, ahead of its address

    Channel *aw, *w, *b, *ar, *r;
    const AddressFields aw_fields, ar_fields;
    const Field w_strobes, w_last, b_id, b_response, r_id, r_response, r_last;
    std::deque<Access> reads, addresses, responses;  // addresses: writes that still lack data
    std::deque<std::vector<u32>> early_data;
    int reading = -1;  // the read that the last beat left unfinished
    Burst on_r, on_b;

public:
    Axi4(int number, const Settings& s, Shared& shared)
        : Port(number, s, shared), aw(channel(s, "aw")), w(channel(s, "w")), b(channel(s, "b")),
          ar(channel(s, "ar")), r(channel(s, "r")), aw_fields(s, "aw"), ar_fields(s, "ar"),
          w_strobes(s, "w.strb"), w_last(s, "w.last"), b_id(s, "b.id"), b_response(s, "b.resp"),
          r_id(s, "r.id"), r_response(s, "r.resp"), r_last(s, "r.last") {}

    void step() override {
        if (ar) step_reads();
        if (aw) step_writes();
    }

    void reset() override {
        reads.clear(), addresses.clear(), responses.clear(), early_data.clear();
        reading = -1;
    }

    bool is_busy() const override {
        return (ar && (ar->valid || r->driving || !reads.empty())) ||
               (aw && (aw->valid || w->valid || b->driving || !addresses.empty() ||
                       !responses.empty() || !early_data.empty()));
    }

    void blame() override {
        if (r && r->driving) verdict.broken("response not taken", r->number, &on_r);
        if (!aw) return;
        if (b->driving) verdict.broken("response not taken", b->number, &on_b);
        if (!addresses.empty())
            verdict.broken("data owed", w->number, &addresses[0], 0, addresses[0].done);
        if (aw->valid && order == DATA_BEFORE_ADDRESS)
            verdict.broken("data waits for awready", w->number);
        if (!early_data.empty() || w->valid) verdict.broken("address owed", aw->number);
    }

private:
    void step_reads() {
        if (ar->moves) {
            Access read = accepted(*ar, ar_fields, !reads.empty());
            bool is_plain = read.kind == Burst::INCR &&
                            store.is_all_readable(read.address, u64(read.beats) * read.bytes);
            for (u32 beat = 0; beat < read.beats && !is_plain; ++beat)
                check_read(*ar, read, read.start_of(beat), read.length_from(read.start_of(beat)), beat);
            read.due = due_cycle();
            reads.push_back(std::move(read));
        }
        r->able = !reads.empty();
        if (r->able && r->may_offer()) offer_read_beat();
        ar->able = reads.size() + (reading < 0 && r->driving) < outstanding;
    }

    void offer_read_beat() {
        int chosen = reading >= 0 && !interleave ? reading : choose(reads);
        if (chosen < 0) return;
        hits[0][INTERLEAVED] += reading >= 0 && chosen != reading;
        Access& read = reads[chosen];
        u64 start = read.start_of(read.done);
        u32 count = read.length_from(start), response = store.response(start, count);
        u32* beat = r->offer();
        u8* data = reinterpret_cast<u8*>(beat);
        if (count < width || response) store.scramble(data, width);
        if (!response) store.read(start, count, data + start % width);
        read.response = std::max(read.response, response);
        r_id.put(beat, read.id), r_response.put(beat, response);
        r_last.put(beat, ++read.done == read.beats);
        on_r = read, reading = chosen;
        if (read.done < read.beats) return;
        hits[0][REORDERED] += chosen > 0;
        end(read, verdict.cycle + 1);
        reads.erase(reads.begin() + chosen), reading = -1;
    }

    void step_writes() {
        if (aw->moves) {
            addresses.push_back(accepted(*aw, aw_fields, !addresses.empty() || !responses.empty()));
            hits[1][DATA_FIRST] += !early_data.empty();
        }
        for (; !early_data.empty() && !addresses.empty(); early_data.pop_front())
            take_data(early_data[0].data());
        if (w->moves && addresses.empty()) early_data.emplace_back(w->payload, w->payload + w->words);
        else if (w->moves) take_data(w->payload);

        b->able = !responses.empty();
        if (b->able && b->may_offer()) offer_response();
        bool has_data = addresses.empty() && (!early_data.empty() || (w->valid && !w->moves));
        aw->able = addresses.size() + responses.size() + b->driving < outstanding &&
                   (order != DATA_BEFORE_ADDRESS || has_data);
        w->able = !addresses.empty() || (order != ADDRESS_FIRST && early_data.size() < MOST_EARLY_BEATS);
    }

    void take_data(const u32* beat) {
        Access& write = addresses[0];
        u64 start = write.start_of(write.done), word = start - start % width;
        u32 first = start % width, end = first + write.length_from(start), strobed = 0;
        bool is_last = write.done + 1 == write.beats;
        if (w_last.of(beat, is_last) != is_last)
            verdict.broken(is_last ? "missing wlast" : "early wlast", w->number, &write, start, write.done);
        for (u32 lane = 0; lane < width; ++lane) {
            bool is_within = lane >= first && lane < end;
            if (w_strobes.bits ? !w_strobes.bit(beat, lane) : !is_within) continue;
            if (!is_within) verdict.broken("stray strobe", w->number, &write, word + lane, write.done);
            take_byte(*w, write, word + lane, reinterpret_cast<const u8*>(beat)[lane]);
            ++strobed;
        }
        hits[1][PARTIAL_STROBES] += strobed < write.bytes;
        if (++write.done < write.beats) return;
        write.due = due_cycle();
        responses.push_back(std::move(write));
        addresses.pop_front();
    }

    void offer_response() {
        int chosen = choose(responses);
        if (chosen < 0) return;
        Access& write = responses[chosen];
        u32* beat = b->offer();
        b_id.put(beat, write.id), b_response.put(beat, write.response);
        hits[1][REORDERED] += chosen > 0;
        end(write, verdict.cycle + 1);
        on_b = write;
        responses.erase(responses.begin() + chosen);
    }

    // One that is due, and that overtakes none with its own id; or -1
    int choose(const std::deque<Access>& waiting) {
        int chosen = -1, candidates = 0;
        for (size_t n = 0; n < (reorder || interleave ? waiting.size() : 1); ++n) {
            auto has_its_id = [&](const Access& other) { return other.id == waiting[n].id; };
            bool is_free = waiting[n].due <= verdict.cycle &&
                           std::none_of(waiting.begin(), waiting.begin() + n, has_its_id);
            if (is_free && (++candidates == 1 || !random.below(candidates))) chosen = n;
        }
        return chosen;
    }

    Access accepted(const Channel& on, const AddressFields& fields, bool overlaps) {
        Access access;
        access.is_write = &on == aw;
        access.address = base + fields.address.of(on.payload);
        access.id = fields.id.of(on.payload);
        access.cycle = verdict.cycle;
        access.beats = fields.length.of(on.payload) + 1;
        access.bytes = fields.size.bits ? 1 << fields.size.of(on.payload) : width;
        access.kind = fields.kind.of(on.payload, Burst::INCR);
        check_address(on, access, fields.lock.of(on.payload) & 1, fields.cache.of(on.payload));
        access.bytes = std::min(access.bytes, width);
        begin(access, overlaps);
        return access;
    }

    void check_address(const Channel& on, const Burst& burst, bool is_exclusive, u32 cache) {
        auto require = [&](bool holds, const char* rule) {
            if (!holds) verdict.broken(rule, on.number, &burst, burst.address);
        };
        auto is_power_of_two = [](u64 n) { return !(n & (n - 1)); };
        u64 span = u64(burst.beats) * burst.bytes, into_word = burst.address % burst.bytes;
        require(burst.kind != Burst::RESERVED, "reserved burst");
        require(burst.bytes <= width, "size over the bus");
        if (burst.kind == Burst::WRAP) {
            require(burst.beats >= 2 && burst.beats <= 16 && is_power_of_two(burst.beats), "wrap length");
            require(!into_word, "wrap alignment");
        }
        require(burst.kind != Burst::FIXED || burst.beats <= 16, "fixed length");
        require(burst.kind != Burst::INCR || (burst.address - into_word) % 4096 + span <= 4096,
                "4 KiB boundary");
        require(!is_exclusive || (burst.beats <= 16 && span <= 128 && is_power_of_two(span) &&
                                  burst.address % span == 0),
                "exclusive access");
        require(cache & 2 || !(cache & 12), "reserved cache");
    }
};
