// What software sees of npu_soc, which docs/soc.md describes, and the shape of its bursts.
package npu_soc_pkg;

  // Of the register map and the memory format together
  localparam logic [31:0] SOC_VERSION = 32'd1;

  // A burst stays in one aligned block of this many words, which divides 4 KiB at any bus width.
  localparam int BURST_WORDS = 16;
  typedef logic [$clog2(BURST_WORDS):0] burst_words_t;

  typedef enum logic [11:0] {
    REG_VERSION              = 12'h000,
    REG_SIZES                = 12'h004,
    REG_CONTROL              = 12'h008,
    REG_STATUS               = 12'h00c,
    REG_PROGRAM_ADDRESS      = 12'h010,
    REG_PROGRAM_ADDRESS_HIGH = 12'h014,
    REG_RESULT_ADDRESS       = 12'h018,
    REG_RESULT_ADDRESS_HIGH  = 12'h01c,
    REG_PROGRAM_WORDS        = 12'h020,
    REG_RESULT_CAPACITY      = 12'h024,
    REG_CYCLE_LIMIT          = 12'h028,
    REG_INTERRUPT_ENABLE     = 12'h02c,
    REG_RESULT_ROOM          = 12'h030,
    REG_CYCLES_LEFT          = 12'h034
  } register_e;

  typedef enum logic [3:0] {
    ENDING_NONE         = 4'h0,
    ENDING_FINISHED     = 4'h1,
    ENDING_NPU_ERROR    = 4'h2,
    ENDING_NO_END       = 4'h3,
    ENDING_RESULT_FULL  = 4'h4,
    ENDING_ABORTED      = 4'h5,
    ENDING_TIMED_OUT    = 4'h6,
    ENDING_UNALIGNED    = 4'h7,
    ENDING_READ_SLVERR  = 4'h8,
    ENDING_READ_DECERR  = 4'h9,
    ENDING_WRITE_SLVERR = 4'ha,
    ENDING_WRITE_DECERR = 4'hb
  } ending_e;

  typedef enum logic [1:0] {
    AXI_OKAY   = 2'b00,
    AXI_SLVERR = 2'b10,
    AXI_DECERR = 2'b11
  } response_e;

endpackage
