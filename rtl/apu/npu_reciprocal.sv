// 1 / (1 + a) for a in [0, 1), both with 31 fraction bits, by three Newton steps on one multiplier.
// result_o is ready seven cycles after start_i, when busy_o falls, and holds until the next start.
module npu_reciprocal
  import npu_pkg::*;
(
    input  logic          clk_i,
    input  logic          rst_ni,
    input  logic          start_i,
    input  logic   [30:0] a_i,
    output logic          busy_o,
    output logic   [30:0] result_o
);

  // With 29 fraction bits
  localparam int32_t ONE = 1 << 29;
  localparam int32_t FIRST_OFFSET = 1515870810;  // 48/17
  localparam int32_t FIRST_SLOPE = -1010580540;  // -32/17

  logic [2:0] steps_left_q;
  int32_t half_q, y_q, error_q, product;
  logic correcting, unused_lowest_bit;

  assign busy_o = steps_left_q != 0;
  assign correcting = steps_left_q[0] && steps_left_q != 7;
  assign product = high_product(y_q, correcting ? error_q : half_q);
  assign result_o = y_q[30] ? '1 : {y_q[29:0], 1'b0};
  assign unused_lowest_bit = a_i[0];

  always_ff @(posedge clk_i) begin
    if (!rst_ni) steps_left_q <= '0;
    else if (start_i) steps_left_q <= 3'd7;
    else if (busy_o) steps_left_q <= steps_left_q - 1'b1;

    if (start_i) begin
      half_q <= {2'b01, a_i[30:1]};
      y_q <= FIRST_SLOPE;
    end else if (busy_o) begin
      // A correction is below 1/8, so its shift never needs to saturate.
      if (correcting) y_q <= y_q + (product <<< 2);
      else if (steps_left_q == 7) y_q <= FIRST_OFFSET + product;
      else error_q <= ONE - product;
    end
  end

endmodule
