// The vector unit's instructions and number formats. docs/packets.md says what each does.
package npu_vpu_pkg;

  typedef enum logic [4:0] {
    VPU_ADD          = 5'h00,
    VPU_SUBTRACT     = 5'h01,
    VPU_MULTIPLY     = 5'h02,
    VPU_SCALE        = 5'h03,
    VPU_ROUND        = 5'h04,
    VPU_EXPONENT     = 5'h05,
    VPU_LESS         = 5'h06,
    VPU_EQUAL        = 5'h07,
    VPU_SELECT       = 5'h08,
    VPU_AND          = 5'h09,
    VPU_OR           = 5'h0a,
    VPU_XOR          = 5'h0b,
    VPU_INT_ADD      = 5'h0c,
    VPU_INT_SUBTRACT = 5'h0d,
    VPU_INT_MULTIPLY = 5'h0e,
    VPU_SHIFT_LEFT   = 5'h0f,
    VPU_SHIFT_RIGHT  = 5'h10,
    VPU_WIDEN        = 5'h11,
    VPU_NARROW       = 5'h12,
    VPU_LOAD         = 5'h13,
    VPU_STORE        = 5'h14,
    VPU_FINISH       = 5'h15,
    VPU_LOOP         = 5'h16,
    VPU_AGAIN        = 5'h17
  } vpu_operation_e;

  typedef enum logic [3:0] {
    FORMAT_FP32    = 4'h0,
    FORMAT_TF32    = 4'h1,
    FORMAT_BF16    = 4'h2,
    FORMAT_FP16    = 4'h3,
    FORMAT_FP8E4M3 = 4'h4,
    FORMAT_FP8E5M2 = 4'h5,
    FORMAT_INT32   = 4'h6,
    FORMAT_INT8    = 4'h7,
    FORMAT_INT4    = 4'h8,
    FORMAT_BOOL    = 4'h9
  } vpu_format_e;

  typedef struct packed {
    logic [31:0] immediate;
    logic [3:0]  reserved1;
    logic [3:0]  c;
    logic [3:0]  b;
    logic [3:0]  a;
    logic [3:0]  target;
    logic [3:0]  format;
    logic [2:0]  reserved0;
    logic [4:0]  operation;
  } instruction_t;

  typedef struct packed {
    logic [63:0] instruction;
    logic [6:0]  reserved;
    logic        is_instruction;
    logic [7:0]  lanes;
  } vpu_user_t;

  // significand * 2^exponent
  typedef struct packed {
    logic        nan;
    logic        infinite;
    logic        sign;
    logic [10:0] exponent;
    logic [47:0] significand;
  } number_t;

  // A result before it is rounded. One that needs no rounding is just the number's low 32 bits.
  typedef struct packed {
    logic    is_bits;
    number_t number;
  } exact_t;

  /* verilator lint_off UNUSEDPARAM */  // each module takes only the constants that it needs
  localparam int PROGRAM_BITS = 8;
  // As an operand it is the instruction's immediate, and as a target it keeps nothing.
  localparam logic [3:0] NO_REGISTER = 4'hf;
  localparam logic [31:0] ONE = 32'h3f80_0000;
  /* verilator lint_on UNUSEDPARAM */

  // A value of a narrow format stands in a register's high bytes. This is the lowest of them.
  function automatic logic [1:0] first_byte(input logic [3:0] format);
    return format == FORMAT_FP32 || format == FORMAT_TF32 || format == FORMAT_INT32 ? 2'd0 :
        format == FORMAT_BF16 || format == FORMAT_FP16 ? 2'd2 : 2'd3;
  endfunction

endpackage
