// Counts the terms of a reduction, and the tiles of pixels that repeat it. Both counts wrap.
module npu_term_counter #(
    parameter int TILE_BITS = 12
) (
    input  logic                 clk_i,
    input  logic                 rst_ni,
    input  logic [         23:0] terms_i,
    input  logic [TILE_BITS-1:0] last_tile_i,
    input  logic                 step_i,
    output logic                 last_term_o,
    output logic                 last_tile_o
);

  logic [23:0] terms_left_q;
  logic [TILE_BITS-1:0] later_tiles_q;

  assign last_term_o = terms_left_q == 1;
  assign last_tile_o = later_tiles_q == 0;

  always_ff @(posedge clk_i) begin
    if (!rst_ni || (step_i && last_term_o)) terms_left_q <= terms_i;
    else if (step_i) terms_left_q <= terms_left_q - 1'b1;
    if (!rst_ni || (step_i && last_term_o && last_tile_o)) later_tiles_q <= last_tile_i;
    else if (step_i && last_term_o) later_tiles_q <= later_tiles_q - 1'b1;
  end

`ifndef SYNTHESIS
  /* verilator coverage_off */
  bit was_reset;
  always @(posedge clk_i) begin
    if (!rst_ni) was_reset <= 1'b1;
    if (rst_ni && was_reset) begin
      assert (terms_left_q != 0 && terms_left_q <= terms_i)
      else $error("the count of terms is out of range");
    end
  end
  /* verilator coverage_on */
`endif

endmodule
