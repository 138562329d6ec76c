// Walks a tensor, which lies in memory as [block of LANES channels][pixel]: word by word in address
// order, or byte by byte in row-major order. Reset puts it at the start.
module npu_tensor_cursor #(
    parameter  int LANES        = 8,
    parameter  int ADDRESS_BITS = 15,
    parameter  int CHANNEL_BITS = 18,
    localparam int LANE_BITS    = $clog2(LANES)
) (
    input logic clk_i,
    input logic rst_ni,

    input logic                    by_byte_i,
    input logic [ADDRESS_BITS-1:0] base_i,
    input logic [ADDRESS_BITS-1:0] pixels_i,  // 0 for as many as the memory has words
    input logic [CHANNEL_BITS-1:0] last_channel_i,

    input  logic                    step_i,
    output logic [ADDRESS_BITS-1:0] address_o,
    output logic [   LANE_BITS-1:0] lane_o,          // by byte: where in the word
    output logic [     LANE_BITS:0] lanes_o,         // by word: how many bytes are live
    output logic                    last_channel_o,
    output logic                    last_o
);

  logic [ADDRESS_BITS-1:0] next_pixel_q;
  logic [ADDRESS_BITS-1:0] pixels_left_q;
  logic [CHANNEL_BITS-1:0] later_q;  // channels after the first one here
  logic last_pixel;

  assign last_pixel = pixels_left_q == 1;
  assign last_channel_o = later_q >> LANE_BITS == 0 && (!by_byte_i || later_q[LANE_BITS-1:0] == 0);
  assign last_o = last_pixel && last_channel_o;
  assign lanes_o = {1'b0, last_channel_o ? later_q[LANE_BITS-1:0] : {LANE_BITS{1'b1}}} + 1'b1;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      address_o <= base_i;
      next_pixel_q <= base_i + 1'b1;
      lane_o <= '0;
      pixels_left_q <= pixels_i;
      later_q <= last_channel_i;
    end else if (step_i) begin
      if (!by_byte_i) begin
        address_o <= address_o + 1'b1;
        pixels_left_q <= last_pixel ? pixels_i : pixels_left_q - 1'b1;
        if (last_pixel) later_q <= later_q - CHANNEL_BITS'(LANES);
      end else if (last_channel_o) begin
        address_o <= next_pixel_q;
        next_pixel_q <= next_pixel_q + 1'b1;
        lane_o <= '0;
        pixels_left_q <= pixels_left_q - 1'b1;
        later_q <= last_channel_i;
      end else begin
        if (&lane_o) address_o <= address_o + pixels_i;
        lane_o <= lane_o + 1'b1;
        later_q <= later_q - 1'b1;
      end
    end
  end

endmodule
