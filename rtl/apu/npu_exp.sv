// exp(a) for a <= 0, from 26 fraction bits to 31, in twelve stages. A polynomial covers the
// remainder modulo 1/4; each higher bit of a then multiplies the result by a constant.
module npu_exp
  import npu_pkg::*;
(
    input  logic          clk_i,
    input  logic   [11:0] load_i,
    input  int32_t        a_i,
    input  logic          discard_i,  // the result is 0, whatever a is
    output int32_t        exp_o
);

  localparam int32_t ONE_THIRD = 715827883;
  localparam int32_t EXP_MINUS_EIGHTH = 1895147668;
  // exp(-1/4), exp(-1/2), ... exp(-16), the first in the low bits
  localparam logic [7*32-1:0] FACTORS = {
    32'd242, 32'd720401, 32'd39332535, 32'd290630308, 32'd790015084, 32'd1302514674, 32'd1672461947
  };

  typedef struct packed {
    logic       discard;
    logic       zero;
    logic [6:0] quarters;
  } rest_t;

  int32_t x, x_q[3], x2_q[2], x3_q, x4_q, p_q, y_q[8];
  rest_t rest_q[11];

  // 32 * (a mod 2^24 - 2^24) + 2^28: the remainder, centred on -1/8
  assign x = {{4{!a_i[23]}}, a_i[22:0], 5'd0};

  always_ff @(posedge clk_i) begin
    if (load_i[0]) begin
      x_q[0] <= x;
      x2_q[0] <= high_product(x, x);
      rest_q[0] <= {discard_i, a_i == 0, ~a_i[30:24]};
    end
    if (load_i[1]) begin
      x_q[1] <= x_q[0];
      x2_q[1] <= x2_q[0];
      x3_q <= high_product(x2_q[0], x_q[0]);
      x4_q <= high_product(x2_q[0], x2_q[0]);
      rest_q[1] <= rest_q[0];
    end
    if (load_i[2]) begin
      x_q[2] <= x_q[1];
      p_q <= rounding_shift(high_product(rounding_shift(x4_q, 2) + x3_q, ONE_THIRD) + x2_q[1], 1);
      rest_q[2] <= rest_q[1];
    end
    if (load_i[3]) begin
      y_q[0] <= EXP_MINUS_EIGHTH + high_product(EXP_MINUS_EIGHTH, x_q[2] + p_q);
      rest_q[3] <= rest_q[2];
    end
    if (load_i[10:4] != 0) begin
      for (int n = 0; n < 7; n++) begin
        if (load_i[4+n]) begin
          y_q[n+1] <= rest_q[3+n][n] ? high_product(y_q[n], FACTORS[n*32+:32]) : y_q[n];
          rest_q[4+n] <= rest_q[3+n];
        end
      end
    end
  end

  rest_t rest;
  logic  unused_quarters;
  assign rest = rest_q[10];
  assign unused_quarters = ^rest.quarters;

  always_ff @(posedge clk_i) begin
    if (load_i[11]) exp_o <= rest.discard ? 0 : rest.zero ? 32'h7fff_ffff : y_q[7];
  end

endmodule
