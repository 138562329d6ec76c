// No clock: the size of each of two half-precision numbers.
module magnitude (
    input  logic [15:0] a0,
    input  logic [15:0] a1,
    output logic [31:0] sizes
);
  assign sizes = {1'b0, a1[14:0], 1'b0, a0[14:0]};
endmodule

// Passes on only a value that differs from the one before it.
module changes (
    input  logic       clk,
    input  logic       rst_n,
    input  logic       in_valid,
    input  logic [1:0] in_value,
    output logic       out_valid,
    output logic [1:0] out_value
);
  always @(posedge clk) begin
    out_valid <= in_valid && in_value != out_value;
    if (in_valid) out_value <= in_value;
    if (!rst_n) {out_valid, out_value} <= 0;
  end
endmodule
