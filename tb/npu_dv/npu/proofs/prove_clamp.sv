// The requantizer's clamp is min(max(x, lowest), highest), for all inputs with lowest <= highest.
module prove_clamp
  import npu_pkg::*;
(
    input logic signed [32:0] x,
    input int8_t              lowest,
    input int8_t              highest
);

  logic signed [39:0] raised, wanted;

  assign raised = 40'(x) > 40'(lowest) ? 40'(x) : 40'(lowest);
  assign wanted = raised < 40'(highest) ? raised : 40'(highest);

  always_comb if (lowest <= highest) assert (40'(clamp(x, lowest, highest)) == wanted);

endmodule
