// An int32 for each lane lies in memory as four words, its low bytes first. This sends sums out in
// that form, and puts such words together again as accumulators.
module npu_planes #(
    parameter int LANES = 8
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic                sums_valid_i,
    output logic                sums_ready_o,
    input  logic [LANES*32-1:0] sums_i,
    output logic                plane_valid_o,  // it cannot be refused
    output logic [ LANES*8-1:0] plane_o,

    input  logic                word_valid_i,
    output logic                word_ready_o,
    input  logic [ LANES*8-1:0] word_i,
    output logic                acc_valid_o,
    input  logic                acc_ready_i,
    output logic [LANES*32-1:0] acc_o
);

  logic [1:0] plane_q;
  logic take;

  assign sums_ready_o = &plane_q;
  assign word_ready_o = !acc_valid_o || acc_ready_i;
  assign take = word_valid_i && word_ready_o;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      plane_q <= '0;
      plane_valid_o <= 1'b0;
      acc_valid_o <= 1'b0;
    end else begin
      if (sums_valid_i || take) plane_q <= plane_q + 1'b1;
      plane_valid_o <= sums_valid_i;
      if (word_ready_o) acc_valid_o <= word_valid_i && &plane_q;
    end
    if (sums_valid_i) begin
      for (int lane = 0; lane < LANES; lane++) plane_o[lane*8+:8] <= sums_i[lane*32+plane_q*8+:8];
    end
    if (take) begin
      for (int lane = 0; lane < LANES; lane++) begin
        acc_o[lane*32+:32] <= {word_i[lane*8+:8], acc_o[lane*32+8+:24]};
      end
    end
  end

endmodule
