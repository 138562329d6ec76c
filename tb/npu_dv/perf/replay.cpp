// The plain C++ harness that `make bench` races: it plays stream.bin into npu_top with no stalls and
// no checks, writes what comes back to replies.bin, and prints its cycles and CPU seconds.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

#include "Vtop.h"

struct Beat {
    uint64_t data, last;
};

int main(int, char** arguments) {
    const size_t count = atol(arguments[1]), wanted = atol(arguments[2]);
    Vtop top;
    const auto tick = [&] {
        top.clk_i = 1;
        top.eval();
        top.clk_i = 0;
    };
    const clock_t started = clock();
    std::vector<Beat> beats(count);
    std::vector<uint64_t> replies;
    if (fread(beats.data(), sizeof(Beat), count, fopen("stream.bin", "rb")) != count) return 1;

    top.s_axis_tvalid = top.rst_ni = top.clk_i = 0;
    top.m_axis_tready = 1;
    for (int n = 0; n < 2; ++n) top.eval(), tick();
    top.rst_ni = 1;
    size_t sent = 0, cycles = 0;
    for (; replies.size() < wanted; ++cycles) {
        top.s_axis_tvalid = sent < count;
        if (sent < count) top.s_axis_tdata = beats[sent].data, top.s_axis_tlast = beats[sent].last;
        top.eval();
        sent += top.s_axis_tvalid && top.s_axis_tready;
        if (top.m_axis_tvalid) replies.push_back(top.m_axis_tdata);
        tick();
    }
    fwrite(replies.data(), sizeof(uint64_t), wanted, fopen("replies.bin", "wb"));
    printf("%zu %f\n", cycles, double(clock() - started) / CLOCKS_PER_SEC);
}
