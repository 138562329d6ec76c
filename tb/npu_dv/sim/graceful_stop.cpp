// Replaces Verilator's abort on $error, $fatal, $stop and failed assertions. Ending at the close of
// the time step keeps the waveform whole, failing edge included; the exit status is still 1.
#include "verilated.h"

void vl_stop(const char* file, int line, const char*) {
    VL_PRINTF("%%Error: %s:%d: the RTL stopped the simulation\n", file, line);
    Verilated::threadContextp()->errorCountInc();
    Verilated::threadContextp()->gotFinish(true);
}
