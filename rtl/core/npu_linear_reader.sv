// Asks for every word or byte of a tensor in turn, or for pairs of words from two tensors of one
// shape. It serves the commands that have no window.
module npu_linear_reader
  import npu_pkg::*;
#(
    parameter int LANES        = 8,
    parameter int ADDRESS_BITS = 15,
    parameter int CHANNEL_BITS = 18
) (
    input logic clk_i,
    input logic rst_ni,

    input logic                    by_byte_i,
    input logic                    paired_i,
    input logic [ADDRESS_BITS-1:0] base_i,
    input logic [ADDRESS_BITS-1:0] second_base_i,
    input logic [ADDRESS_BITS-1:0] pixels_i,
    input logic [CHANNEL_BITS-1:0] last_channel_i,

    output logic                    valid_o,
    input  logic                    ready_i,
    output logic [ADDRESS_BITS-1:0] address_o,
    output read_tag_t               tag_o
);

  logic [ADDRESS_BITS-1:0] address;
  logic [$clog2(LANES)-1:0] lane;
  logic [$clog2(LANES):0] lanes;
  logic second_q, finished_q, issue, step, last_channel, last;

  assign issue = !finished_q && (!valid_o || ready_i);
  assign step  = issue && (second_q || !paired_i);

  npu_tensor_cursor #(
      .LANES       (LANES),
      .ADDRESS_BITS(ADDRESS_BITS),
      .CHANNEL_BITS(CHANNEL_BITS)
  ) u_cursor (
      .clk_i,
      .rst_ni,
      .by_byte_i,
      .base_i,
      .pixels_i,
      .last_channel_i,
      .step_i        (step),
      .address_o     (address),
      .lane_o        (lane),
      .lanes_o       (lanes),
      .last_channel_o(last_channel),
      .last_o        (last)
  );

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      valid_o <= 1'b0;
      second_q <= 1'b0;
      finished_q <= 1'b0;
    end else begin
      if (issue || ready_i) valid_o <= issue;
      if (issue) begin
        second_q <= !step;
        finished_q <= step && last;
        address_o <= second_q ? address - base_i + second_base_i : address;
        tag_o <= {
          32'd0, paired_i ? second_q : by_byte_i ? last_channel : last, 9'd0, 8'(lanes), 8'(lane)
        };
      end
    end
  end

endmodule
