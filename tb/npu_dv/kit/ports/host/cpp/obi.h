// An OBI subordinate. Each access takes effect, in order, as its response is offered.
#pragma once
#include "port.h"

class Obi : public Port {
    struct Request : Access {
        u32 first = 0, count = 0;  // the lanes from its lowest enabled byte to its highest
    };

    Channel &a, &r;
    const Field address, is_write, enables, id, r_id, r_error;
    const bool answers_writes;
    std::deque<Request> waiting;
    Burst on_r;

public:
    Obi(int number, const Settings& s, Shared& shared)
        : Port(number, s, shared), a(*channel(s, "a")), r(*channel(s, "r")), address(s, "a.addr"),
          is_write(s, "a.we"), enables(s, "a.be"), id(s, "a.aid"), r_id(s, "r.rid"),
          r_error(s, "r.err"), answers_writes(s("write_responses")) {}

    void step() override {
        if (a.moves) accept();
        r.able = !waiting.empty();
        if (r.able && r.may_offer() && waiting[0].due <= verdict.cycle) respond();
        // A response that cannot be refused frees its place at once.
        a.able = waiting.size() + (r.driving && r.stable) < outstanding;
    }

    void reset() override { waiting.clear(); }
    bool is_busy() const override { return a.valid || r.driving || !waiting.empty(); }
    void blame() override {
        if (r.driving) verdict.broken("response not taken", r.number, &on_r);
    }

private:
    void accept() {
        Request request;
        request.is_write = is_write.of(a.payload);
        request.address = base + address.of(a.payload);
        request.id = id.of(a.payload), request.cycle = verdict.cycle, request.bytes = width;
        u64 word = request.address - request.address % width;
        std::vector<u32> lanes;
        for (u32 lane = 0; lane < width; ++lane)
            if (!enables.bits || enables.bit(a.payload, lane)) lanes.push_back(lane);
        if (!lanes.empty()) request.first = lanes[0], request.count = lanes.back() - lanes[0] + 1;
        if (lanes.empty() || lanes.size() != request.count ||
            (enables.bits && request.address % width > request.first))
            verdict.broken("byte enables", a.number, &request, request.address, enables.of(a.payload));
        if (request.is_write)
            for (u32 lane : lanes)
                take_byte(a, request, word + lane, reinterpret_cast<const u8*>(a.payload)[lane]);
        hits[request.is_write][PARTIAL_STROBES] += lanes.size() < width;
        begin(request, !waiting.empty());
        request.due = due_cycle();
        // With no response to wait for, a grant is all that the design can know of a write.
        if (request.is_write && !answers_writes) end(request, verdict.cycle);
        else waiting.push_back(std::move(request));
    }

    void respond() {
        Request& request = waiting[0];
        u32* beat = r.offer();
        u8* data = reinterpret_cast<u8*>(beat);
        store.scramble(data, width);
        if (!request.is_write && request.count) {
            u64 start = request.address - request.address % width + request.first;
            check_read(a, request, start, request.count);
            request.response = store.response(start, request.count);
            if (!request.response) store.read(start, request.count, data + request.first);
        }
        r_id.put(beat, request.id), r_error.put(beat, request.response != 0);
        end(request, verdict.cycle + 1);
        on_r = request;
        waiting.pop_front();
    }
};
