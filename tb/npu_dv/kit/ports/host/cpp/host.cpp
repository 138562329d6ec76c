// Everything around a hosted design: reset, streams, register bus and memory. The simulator steps
// it at each rising edge, and it stops the clock once what Python waits for has come. core.py
// is its other half.
#include <chrono>
#include <memory>

#include "axi4.h"
#include "obi.h"
#include "sram.h"

namespace {
// These three are as in core.py.
enum Until { CYCLES, SENT, BEATS, PACKETS, POLLED, QUIET, TRANSFERS };
enum Stop { RUNNING, DONE, BROKEN, HUNG, RUNAWAY, DEADLINE, SLOW };
struct Gauges {
    u64 cycle, stop, transfers, patience, most_transfers, deadline, blocked, reset_left;
    u64 stream_beats, still;  // still: idle cycles, whatever the registers do
};

constexpr std::chrono::milliseconds HEARTBEAT(200);

struct Host : Shared {
    Gauges gauges{};
    std::vector<std::unique_ptr<Port>> ports;
    std::vector<u32> seen, driven, driven_unknown;
    u64 until = CYCLES, count = 0, idle = 0, quiet = 0;
    Channel *awaited = nullptr, *polling = nullptr;
    std::vector<u32> poll;  // the request; then the reply's mask, value and error bits
    bool has_told = false;
    std::chrono::steady_clock::time_point resumed;

    u64 step(const u32* unknown) {
        verdict.cycle = gauges.cycle++;
        for (Channel& each : channels) {
            if (each.answers.size() && seen[each.seen_at] & Channel::VALID) check_answer(each);
        }
        for (Channel& each : channels) {
            each.sample(seen.data(), unknown, verdict);
            each.paused = each.pauses && (each.stalls.paused() || (gauges.blocked && is_blockable(each)));
        }
        bool has_come = until == POLLED && awaited->moves && is_poll_over();
        if ((driven[0] = !gauges.reset_left)) {
            serve();
        } else {
            --gauges.reset_left;
            for (auto& port : ports) port->reset();
            for (Channel& each : channels) each.reset();
        }
        watch();
        for (Channel& each : channels)
            if (!each.is_inner) each.drive(driven.data(), driven_unknown.data());
        return gauges.stop = reason_to_stop(has_come || has_arrived());
    }

    static bool is_blockable(const Channel& each) { return !each.is_source || each.is_memory; }

    void serve() {
        for (Channel& each : channels) {
            if (each.is_source && !each.is_memory) each.offer_queued();
            else if (!each.is_memory) each.able = !each.is_inner;
        }
        for (auto& port : ports) port->step();
        for (auto& port : ports) port->land();
    }

    void check_answer(const Channel& reply) {
        for (int request : reply.answers)
            if (seen[reply.seen_at] & Channel::OUT_OF_RESET && channels[request].moved <= reply.moved)
                verdict.broken("early response", reply.number);
    }

    // Only the last of a poll's replies is kept.
    bool is_poll_over() {
        const u32 *mask = &poll[polling->words], *value = mask + awaited->words;
        const u32* error = value + awaited->words;
        bool differs = false, erred = false;
        for (int n = 0; n < awaited->words; ++n) {
            differs |= (awaited->payload[n] ^ value[n]) & mask[n];
            erred |= awaited->payload[n] & error[n];
        }
        if (awaited->logged > 1) {
            awaited->log.erase(awaited->log.begin(), awaited->log.end() - awaited->words - 2);
            polling->log.erase(polling->log.begin(), polling->log.end() - std::min<size_t>(2, polling->log.size()));
            awaited->logged = 1, polling->logged = polling->log.size() / 2;
        }
        if (differs && !erred) polling->queue.assign(poll.begin(), poll.begin() + polling->words);
        return !differs || erred;
    }

    // A cycle counts as idle only if the design, not a stall of ours, is what stands still.
    void watch() {
        bool has_moved = false, is_our_turn = false, is_quiet = true, has_worked = false, is_held = false;
        for (const Channel& each : channels) {
            if (each.is_inner) continue;
            bool is_polled = until == POLLED && (&each == polling || &each == awaited);
            bool moves = each.moves && !is_polled;
            has_moved |= moves;
            has_worked |= moves && !each.is_register;
            is_held |= each.is_our_turn() && (each.paused || !each.is_register);
            is_our_turn |= each.is_our_turn() && !(is_polled && !each.paused);
            is_quiet &= !(each.is_memory ? moves : each.has_queued() || each.is_our_turn());
            gauges.transfers += moves && (each.is_memory || !each.is_source);
            gauges.stream_beats += moves && !each.is_memory;
        }
        idle = has_moved ? 0 : idle + !is_our_turn;
        gauges.still = has_worked ? 0 : gauges.still + !is_held;
        if (until != QUIET) return;
        for (auto& port : ports) is_quiet &= !port->is_busy();
        quiet = is_quiet ? quiet + 1 : 0;
    }

    bool has_arrived() const {
        switch (until) {
            case CYCLES: return gauges.cycle >= count;
            case SENT: return !awaited->has_queued();
            case BEATS: return awaited->logged >= count;
            case PACKETS: return awaited->logged_packets >= count;
            case QUIET: return quiet >= count;
            case TRANSFERS: return gauges.stream_beats >= count;
            default: return false;
        }
    }

    u64 reason_to_stop(bool is_done) {
        if (!verdict.first.empty() && !has_told) return has_told = true, BROKEN;
        if (gauges.cycle >= gauges.deadline) return DEADLINE;
        if (is_done) return DONE;
        if (until != CYCLES && idle >= gauges.patience && !quiet) return HUNG;
        if (until != CYCLES && gauges.transfers > gauges.most_transfers) return RUNAWAY;
        if (gauges.cycle % 64) return RUNNING;
        return std::chrono::steady_clock::now() - resumed > HEARTBEAT ? SLOW : RUNNING;
    }
};

std::unique_ptr<Host> host;
}  // namespace

#pragma GCC visibility push(default)
extern "C" {
Gauges* npu_dv_host_open(u64 seen_words, u64 driven_words) {
    host = std::make_unique<Host>();
    host->seen.resize(seen_words), host->driven.resize(driven_words);
    host->driven_unknown.resize(driven_words);
    return &host->gauges;
}

void npu_dv_host_add_channel(const char* settings) {
    host->channels.emplace_back(host->channels.size(), Settings(settings));
}

void npu_dv_host_add_port(const char* kind, const char* text) {
    Settings settings(text);
    int number = host->ports.size();
    if (!strcmp(kind, "axi4")) host->ports.emplace_back(new Axi4(number, settings, *host));
    else if (!strcmp(kind, "obi")) host->ports.emplace_back(new Obi(number, settings, *host));
    else host->ports.emplace_back(new Sram(number, settings, *host));
}

void npu_dv_host_waive(u64 channel, const char* rule) {
    host->verdict.waived.insert(std::to_string(channel) + " " + rule);
}

void npu_dv_host_stalls(u64 channel, u64 state, u64 threshold, u64 longest, u64 holds, u64 hold,
                        u64 gap, u64 ready_after_valid) {
    host->channels[channel].stalls = {{u32(state)}, u32(threshold), u32(longest), 0, u32(holds), u32(hold), u32(gap)};
    host->channels[channel].ready_after_valid = ready_after_valid;
}

void npu_dv_host_traffic(u64 port, const char* settings) {
    host->ports[port]->set_traffic(Settings(settings));
}

void npu_dv_host_region(u64 address, u64 size, u8* bytes, u32* landed, u64 readable, u64 writable, u64 whole) {
    host->store.regions[address] = {address, size, bytes, landed, !!readable, !!writable, !!whole};
}

void npu_dv_host_release(u64 address) { host->store.release(address); }

void npu_dv_host_fault(u64 first, u64 last, u64 response) {
    if (response) host->store.faults.push_back({first, last, u32(response)});
    else host->store.faults.clear();
}

void npu_dv_host_queue(u64 number, const u32* beats, u64 count) {
    Channel& channel = host->channels[number];
    channel.queue.insert(channel.queue.end(), beats, beats + count * channel.words);
}

void npu_dv_host_poll(u64 request, u64 reply, const u32* words) {
    Channel& polling = *(host->polling = &host->channels[request]);
    host->poll.assign(words, words + polling.words + 3 * host->channels[reply].words);
    npu_dv_host_queue(request, words, 1);
}

void npu_dv_host_await(u64 until, u64 channel, u64 count) {
    host->until = until, host->count = count, host->idle = host->quiet = 0;
    host->awaited = &host->channels[channel];
}

void npu_dv_host_resume() { host->resumed = std::chrono::steady_clock::now(); }

// For Verilator's DPI
int npu_dv_host_step(const u32* seen, u32* driven) {
    std::copy_n(seen, host->seen.size(), host->seen.begin());
    int stop = host->step(nullptr);
    std::copy(host->driven.begin(), host->driven.end(), driven);
    return stop;
}

// Each array is the values, and then which of their bits are unknown.
u64 npu_dv_host_step_four_states(const u32* seen, u32* driven) {
    std::copy_n(seen, host->seen.size(), host->seen.begin());
    u64 stop = host->step(seen + host->seen.size());
    driven = std::copy(host->driven.begin(), host->driven.end(), driven);
    std::copy(host->driven_unknown.begin(), host->driven_unknown.end(), driven);
    return stop;
}

u64 npu_dv_host_logged(u64 channel) { return host->channels[channel].logged; }

void npu_dv_host_take(u64 number, u32* into) {
    Channel& channel = host->channels[number];
    std::copy(channel.log.begin(), channel.log.end(), into);
    channel.log.clear(), channel.logged = channel.logged_packets = 0;
}

// Its first word of payload, its queued beats, the states seen since `forget`, and its handshake
void npu_dv_host_look(u64 number, u64* into, u64 forget) {
    Channel& channel = host->channels[number];
    into[0] = channel.payload ? *channel.payload : 0;
    into[1] = (channel.queue.size() - channel.queue_at) / channel.words + (channel.is_source && channel.driving);
    into[2] = channel.states, into[3] = channel.valid, into[4] = channel.ready;
    into[5] = channel.waiting_since;
    if (forget) channel.states = 0;
}

void npu_dv_host_take_hits(u64 number, u64* into) {
    auto& hits = host->ports[number]->hits;
    memcpy(into, hits, sizeof hits);
    memset(hits, 0, sizeof hits);
}

u64 npu_dv_host_take_accesses(AccessLog::Entry* into) {
    AccessLog& log = host->log;
    u64 kept = std::min(log.count, log.SIZE);
    for (u64 n = 0; n < kept; ++n) into[n] = log.ring[(log.count - kept + n) % log.SIZE];
    log.count = 0;
    return kept;
}

const char* npu_dv_host_verdict() { return host->verdict.first.c_str(); }

// For a hang: has the ports say what the design owes them
void npu_dv_host_blame() {
    for (auto& port : host->ports) port->blame();
    host->has_told = true;
}
}
