// One multiply-accumulate cell. Its finished sum moves to a result register, which shifts towards
// row 0 while the next sum is already being formed.
module npu_mac_cell
  import npu_pkg::*;
(
    input logic clk_i,

    input logic  take_i,
    input int8_t input_i,
    input int8_t zero_point_i,

    input logic                accumulate_i,
    input logic                first_i,
    input logic                last_i,
    input logic signed   [8:0] weight_i,
    input int32_t              bias_i,

    input  logic        shift_i,
    input  logic [32:0] result_i,
    output logic [32:0] result_o   // {fault, sum}
);

  logic signed [8:0] input_q;
  logic [32:0] running_q;

  // The fault bit sticks once any partial sum has left int32.
  function automatic logic [32:0] add_term(input logic [32:0] running, input logic signed [8:0] x,
                                           input logic signed [8:0] w);
    int32_t term, sum;
    term = 32'(x) * 32'(w);
    sum  = running[31:0] + term;
    return {running[32] || sum_overflows(running[31], term[31], sum[31]), sum};
  endfunction

  always_ff @(posedge clk_i) begin
    logic [32:0] next;
    if (take_i) input_q <= 9'(input_i) - 9'(zero_point_i);
    if (shift_i) result_o <= result_i;
    if (accumulate_i) begin
      next = add_term(first_i ? {1'b0, bias_i} : running_q, input_q, weight_i);
      running_q <= next;
      if (last_i) result_o <= next;
    end
  end

endmodule
