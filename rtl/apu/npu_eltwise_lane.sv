// One channel of the eltwise block: it scales a and then b, and combines the two.
module npu_eltwise_lane
  import npu_pkg::*;
(
    input logic clk_i,

    input logic  [ 2:0] load_i,
    input int8_t        operand_i,
    input int8_t        zero_point_i,
    input logic         squaring_i,
    input logic  [30:0] multiplier_i,
    input logic  [ 5:0] shift_i,

    input  logic         hold_i,       // the scaled value is an a
    input  logic         combine_i,    // it is a b, or a clamp's a
    input  logic   [2:0] operation_i,
    output int32_t       result_o,
    output logic         unsloped_o,   // a PRELU's a was not negative
    output logic         fault_o
);

  localparam int HEADROOM = 20;  // operands are scaled as x * 2^20
  localparam int SQUARE_HEADROOM = 7;

  int32_t centred, scaled, a_q;
  logic fault, a_fault_q;

  assign centred = 32'(operand_i) - 32'(zero_point_i);

  npu_scale u_scale (
      .clk_i,
      .load_i,
      .value_i(squaring_i ? centred <<< SQUARE_HEADROOM : centred <<< HEADROOM),
      .multiplier_i,
      .shift_i,
      .single_i(1'b0),
      .fault_i(1'b0),
      .value_o(scaled),
      .fault_o(fault)
  );

  // {whether it left int32, the value}. Operands that have no scale of their own fit in 9 bits.
  function automatic logic [32:0] combined(input logic [2:0] operation, input int32_t a,
                                           input int32_t b);
    logic signed [32:0] sum;
    logic signed [16:0] left, right;
    logic signed [32:0] product;
    logic squares;
    logic [32:0] answer;
    squares = operation == 3'(ELTWISE_SQUARED_DIFFERENCE);
    sum = operation == 3'(ELTWISE_ADD) ? 33'(a) + 33'(b) : 33'(a) - 33'(b);
    left = squares ? sum[16:0] : a[16:0];
    right = squares ? sum[16:0] : b[16:0];
    product = 33'(left) * 33'(right);
    case (operation)
      3'(ELTWISE_ADD), 3'(ELTWISE_SUB): answer = {sum[32] != sum[31], sum[31:0]};
      3'(ELTWISE_CLAMP): answer = {1'b0, b};
      3'(ELTWISE_MAXIMUM): answer = {1'b0, sum[32] ? b : a};
      3'(ELTWISE_MINIMUM): answer = {1'b0, sum[32] ? a : b};
      3'(ELTWISE_MUL): answer = {1'b0, product[31:0]};
      3'(ELTWISE_PRELU): answer = {1'b0, a[31] ? product[31:0] : a};
      default: answer = {33'(left) != sum || product[32:31] != 0, product[31:0]};
    endcase
    return answer;
  endfunction

  always_ff @(posedge clk_i) begin
    logic [32:0] answer;
    if (hold_i) begin
      a_q <= scaled;
      a_fault_q <= fault;
    end
    if (combine_i) begin
      answer = combined(operation_i, a_q, scaled);
      result_o <= answer[31:0];
      unsloped_o <= operation_i == 3'(ELTWISE_PRELU) && !a_q[31];
      fault_o <= answer[32] || fault || (a_fault_q && operation_i != 3'(ELTWISE_CLAMP));
    end
  end

endmodule
