"""npu_soc's register map. A test holds it equal to rtl/soc/npu_soc_pkg.sv."""

from enum import IntEnum

from npu_dv.kit.ports.register_map import BitField, Register
from npu_models import NpuConfig

VERSION = 1
ADDRESS_END, ADDRESS_BITS = 0x38, 12
BURST_WORDS, QUEUE_WORDS = 16, 128


class Ending(IntEnum):
    NONE = 0x0
    FINISHED = 0x1
    NPU_ERROR = 0x2
    NO_END = 0x3
    RESULT_FULL = 0x4
    ABORTED = 0x5
    TIMED_OUT = 0x6
    UNALIGNED = 0x7
    READ_SLVERR = 0x8
    READ_DECERR = 0x9
    WRITE_SLVERR = 0xA
    WRITE_DECERR = 0xB


def registers(config: NpuConfig) -> dict[str, Register]:
    sizes = {
        "rows": BitField(0, 8, reset=config.rows),
        "lanes": BitField(8, 8, reset=config.lanes),
        "word_bytes": BitField(16, 8, reset=config.stream_bytes),
    }
    control = {"start": BitField(0, tested=False), "abort": BitField(1)}
    status = {"busy": BitField(0), "done": BitField(1, access="w1c"), "ending": BitField(4, 4)}
    return {
        "version": Register(0x00, access="ro", reset=VERSION),
        "sizes": Register(0x04, access="ro", fields=sizes),
        "control": Register(0x08, access="pulse", reset=0, fields=control),
        "status": Register(0x0C, access="ro", reset=0, fields=status),
        "program_address": Register(0x10, bits=64, reset=0),
        "result_address": Register(0x18, bits=64, reset=0),
        "program_words": Register(0x20, reset=0),
        "result_capacity": Register(0x24, reset=0),
        "cycle_limit": Register(0x28, reset=0),
        "interrupt_enable": Register(0x2C, bits=1, reset=0),
        "result_room": Register(0x30, access="ro", reset=0),
        "cycles_left": Register(0x34, access="ro", reset=0),
    }
