// The requantizer's shift is x / 2^amount to the nearest integer, ties away from zero, for all inputs.
module prove_rounding_shift
  import npu_pkg::*;
(
    input int32_t       x,
    input logic   [4:0] amount
);

  logic [39:0] magnitude, nearest;

  assign magnitude = x[31] ? -{8'hff, x} : {8'h00, x};
  assign nearest   = ((magnitude << 1) + (40'd1 << amount)) >> amount >> 1;

  always_comb assert (rounding_shift(x, amount) == 32'(x[31] ? -nearest : nearest));

endmodule
