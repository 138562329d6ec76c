// The sources' and the sinks' files on Verilator, whose $fread and $fwrite go a byte at a time; and
// its way to the host.
#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "svdpi.h"

namespace {
struct Records {
    FILE* file;
    bool writing;
    size_t at = 0, end = 0;
    alignas(64) char buffer[1 << 16];

    Records(const char* name, const char* mode) : file(fopen(name, mode)), writing(strchr(mode, '+')) {
        if (!file) abort();
    }
    void flush() {
        if (fwrite(buffer, 1, at, file) != at) abort();
        at = 0;
    }
};
}  // namespace

extern "C" {
// Python has loaded the host before the first clock edge.
int npu_dv_step(const svBitVecVal* seen, svBitVecVal* driven) {
    using Step = int (*)(const svBitVecVal*, svBitVecVal*);
    static const Step step = reinterpret_cast<Step>(dlsym(RTLD_DEFAULT, "npu_dv_host_step"));
    return step(seen, driven);
}

// A small design would otherwise spend much of its time on the files of its pulse.
svBit npu_dv_pulse_is_due() {
    static std::chrono::steady_clock::time_point last;
    const auto now = std::chrono::steady_clock::now();
    if (now - last < std::chrono::milliseconds(10)) return 0;
    last = now;
    return 1;
}

void* npu_dv_open(const char* name, const char* mode) { return new Records(name, mode); }

void npu_dv_read(void* handle, svBitVecVal* record, int bytes) {
    Records& source = *static_cast<Records*>(handle);
    if (source.at == source.end) {
        source.at = 0;
        source.end = bytes * fread(source.buffer, bytes, sizeof source.buffer / bytes, source.file);
        if (!source.end) abort();
    }
    memcpy(record, source.buffer + source.at, bytes);
    source.at += bytes;
}

void npu_dv_write(void* handle, const svBitVecVal* record, int bytes) {
    Records& sink = *static_cast<Records*>(handle);
    if (sink.at + bytes > sizeof sink.buffer) sink.flush();
    memcpy(sink.buffer + sink.at, record, bytes);
    sink.at += bytes;
}

void npu_dv_note(void* handle, int beat, int cycle) {
    const svBitVecVal words[] = {static_cast<svBitVecVal>(beat), static_cast<svBitVecVal>(cycle)};
    npu_dv_write(handle, words, sizeof words);
}

void npu_dv_close(void* handle) {
    Records* records = static_cast<Records*>(handle);
    if (records->writing) records->flush();
    if (fclose(records->file)) abort();
    delete records;
}
}
