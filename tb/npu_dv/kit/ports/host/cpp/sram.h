// A port of a synchronous SRAM. A read gives what the word held before this cycle's writes.
#pragma once
#include "port.h"

class Sram : public Port {
    struct Word {
        u64 due;
        std::vector<u8> bytes;
    };

    Channel &request, *reply;
    const Field address, is_write, mask;
    const u64 cycles, word_bits;
    const bool is_always_on;  // with no enable, no read says that the design wants that word
    std::deque<Word> on_its_way;
    Access write;

public:
    Sram(int number, const Settings& s, Shared& shared)
        : Port(number, s, shared), request(*channel(s, "request")), reply(channel(s, "reply")),
          address(s, "request.address"), is_write(s, "request.write"), mask(s, "request.mask"),
          cycles(s("latency")), word_bits(s("word_bits")), is_always_on(s("always_on")) {}

    void step() override {
        if (request.moves) accept();
        if (is_always_on) reply->moves = false;  // to the watchdog
        if (on_its_way.empty() || on_its_way[0].due > verdict.cycle) return;
        memcpy(reply->offer(), on_its_way[0].bytes.data(), width);
        on_its_way.pop_front();
    }

    void land() override {
        if (write.is_write) end(write, verdict.cycle);
        write.is_write = false;
    }

    void reset() override { on_its_way.clear(); }

private:
    void accept() {
        Access access;
        access.is_write = is_write.of(request.payload);
        access.address = base + address.of(request.payload) * width;
        access.cycle = verdict.cycle, access.bytes = width;
        if (access.is_write) return accept_write(access);
        if (is_always_on) {
            request.moves = false;
        } else {
            check_read(request, access, access.address, width);
            begin(access, false);
            end(access, verdict.cycle + cycles);
        }
        on_its_way.push_back({verdict.cycle + cycles - 1, std::vector<u8>(width)});
        store.read(access.address, width, on_its_way.back().bytes.data());
    }

    void accept_write(Access& access) {
        const u8* data = reinterpret_cast<const u8*>(request.payload);
        bool is_partial = false;
        for (u32 lane = 0; lane < width; ++lane) {
            u8 bits = 0;
            for (u64 n = 8 * lane; n < 8 * lane + 8; ++n) {
                u64 flag = std::min(n, word_bits - 1) * mask.bits / word_bits;
                bits |= (!mask.bits || mask.bit(request.payload, flag)) << n % 8;
            }
            is_partial |= bits != 0xFF;
            if (bits) take_byte(request, access, access.address + lane, data[lane], bits);
        }
        hits[1][PARTIAL_STROBES] += is_partial;
        access.response = 0;  // an SRAM has no way to refuse
        begin(access, false);
        write = std::move(access);
    }
};
