// Counts the terms of a reduction, and the tiles of pixels that repeat it. Both counts wrap.
module npu_term_counter #(
    parameter int ROWS       = 8,
    parameter int PIXEL_BITS = 16
) (
    input  logic                  clk_i,
    input  logic                  rst_ni,
    input  logic [          23:0] terms_i,
    input  logic [PIXEL_BITS-1:0] pixels_i,
    input  logic                  step_i,
    output logic                  last_term_o,
    output logic                  last_tile_o
);

  logic [23:0] terms_left_q;
  logic [PIXEL_BITS-1:0] pixels_left_q;

  assign last_term_o = terms_left_q == 1;
  assign last_tile_o = pixels_left_q <= PIXEL_BITS'(ROWS);

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      terms_left_q  <= terms_i;
      pixels_left_q <= pixels_i;
    end else if (step_i) begin
      terms_left_q <= last_term_o ? terms_i : terms_left_q - 1'b1;
      if (last_term_o) pixels_left_q <= last_tile_o ? pixels_i : pixels_left_q - PIXEL_BITS'(ROWS);
    end
  end

endmodule
