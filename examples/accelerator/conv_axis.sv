// Walks the windows along one axis of the image: a tap within a window, and a window within the axis.
module conv_axis
  import conv_pkg::*;
(
    input logic  clk,
    input axis_t axis,

    input  logic       restart,
    input  logic       next_tap,
    input  logic       next_window,
    output logic       last_tap,
    output logic       last_window,
    output logic [9:0] place,
    output logic       in_image
);

  logic [3:0] tap;
  logic [9:0] window;

  // A place before the image wraps round to one far beyond it.
  wire [10:0] padded = 11'(window) * 11'(axis.stride) + 11'(tap) * 11'(axis.dilation);
  wire [10:0] unpadded = padded - 11'(axis.padding);

  assign last_tap = tap == axis.kernel - 1;
  assign last_window = window == axis.outputs - 1;
  assign place = unpadded[9:0];
  assign in_image = unpadded < 11'(axis.inputs);

  always_ff @(posedge clk) begin
    if (next_tap) tap <= last_tap ? 0 : tap + 1;
    if (next_window) window <= last_window ? 0 : window + 1;
    if (restart) {tap, window} <= 0;
  end

endmodule
