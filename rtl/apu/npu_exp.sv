// exp(a) for a <= 0, from 26 fraction bits to 31, in twelve stages. A polynomial covers the
// remainder modulo 1/4; each higher bit of a then multiplies the result by a constant.
module npu_exp
  import npu_pkg::*;
(
    input  logic          clk_i,
    input  logic   [11:0] load_i,
    input  int32_t        a_i,
    output logic   [30:0] exp_o
);

  localparam int32_t ONE_THIRD = 715827883;
  localparam int32_t EXP_MINUS_EIGHTH = 1895147668;
  // exp(-1/4), exp(-1/2), ... exp(-16), the first in the low bits
  localparam logic [7*32-1:0] FACTORS = {
    32'd242, 32'd720401, 32'd39332535, 32'd290630308, 32'd790015084, 32'd1302514674, 32'd1672461947
  };

  typedef struct packed {
    logic       zero;
    logic [6:0] quarters;
  } rest_t;

  // x is within 1/8, so each power of it is three bits narrower than the last.
  logic signed [28:0] x, x_q[3];
  logic [25:0] x2_q[2];
  logic signed [23:0] x3_q;
  logic [19:0] x4_q;
  logic [24:0] p_q;
  logic [30:0] y_q[8];
  rest_t rest_q[11];

  // 32 * (a mod 2^24 - 2^24) + 2^28: the remainder, centred on -1/8
  assign x = {!a_i[23], a_i[22:0], 5'd0};

  // x^2/2 + x^3/6 + x^4/24. Both rounded halvings are of values that are never negative.
  function automatic logic [24:0] polynomial(input logic [25:0] x2, input logic signed [23:0] x3,
                                             input logic [19:0] x4);
    logic signed [23:0] thirds;
    thirds = x3 + ((24'(x4) + 24'd2) >> 2);
    return 25'((x2 + 26'(high_product(32'(thirds), ONE_THIRD)) + 1'b1) >> 1);
  endfunction

  always_ff @(posedge clk_i) begin
    if (load_i[0]) begin
      x_q[0] <= x;
      x2_q[0] <= 26'(high_product(32'(x), 32'(x)));
      rest_q[0] <= {!a_i[31], ~a_i[30:24]};
    end
    if (load_i[1]) begin
      x_q[1] <= x_q[0];
      x2_q[1] <= x2_q[0];
      x3_q <= 24'(high_product(32'(x2_q[0]), 32'(x_q[0])));
      x4_q <= 20'(high_product(32'(x2_q[0]), 32'(x2_q[0])));
      rest_q[1] <= rest_q[0];
    end
    if (load_i[2]) begin
      x_q[2] <= x_q[1];
      p_q <= polynomial(x2_q[1], x3_q, x4_q);
      rest_q[2] <= rest_q[1];
    end
    if (load_i[3]) begin
      y_q[0] <= 31'(EXP_MINUS_EIGHTH + high_product(EXP_MINUS_EIGHTH, 32'(x_q[2]) + 32'(p_q)));
      rest_q[3] <= rest_q[2];
    end
    if (load_i[10:4] != 0) begin
      for (int n = 0; n < 7; n++) begin
        if (load_i[4+n]) begin
          y_q[n+1] <= rest_q[3+n][n] ? 31'(high_product(32'(y_q[n]), FACTORS[n*32+:32])) : y_q[n];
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
    if (load_i[11]) exp_o <= rest.zero ? '1 : y_q[7];
  end

endmodule
