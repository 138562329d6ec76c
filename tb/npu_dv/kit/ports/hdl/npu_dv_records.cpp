// The source's and the sink's files on Verilator, whose $fread and $fwrite go a byte at a time.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "svdpi.h"

namespace {
struct Records {
    FILE* file = nullptr;
    size_t at = 0, end = 0;
    alignas(64) char buffer[1 << 16];
} source, sink;

void flush() {
    if (fwrite(sink.buffer, 1, sink.at, sink.file) != sink.at) abort();
    sink.at = 0;
}
}  // namespace

extern "C" {
void npu_dv_open_source() {
    if (source.file) fclose(source.file);
    source.file = fopen("source.bin", "rb");
    source.at = source.end = 0;
}

void npu_dv_read(svBitVecVal* record, int bytes) {
    if (source.at == source.end) {
        source.at = 0;
        source.end = bytes * fread(source.buffer, bytes, sizeof source.buffer / bytes, source.file);
        if (!source.end) abort();
    }
    memcpy(record, source.buffer + source.at, bytes);
    source.at += bytes;
}

void npu_dv_open_sink() { sink.file = fopen("sink.bin", "wb"); }

void npu_dv_write(const svBitVecVal* record, int bytes) {
    if (sink.at + bytes > sizeof sink.buffer) flush();
    memcpy(sink.buffer + sink.at, record, bytes);
    sink.at += bytes;
}

void npu_dv_close_sink() {
    flush();
    if (fclose(sink.file)) abort();
}
}
