// The README's design. Its bug: a negative tie rounds up, not away from zero.
module scale (
    input  logic        clk,
    input  logic        rst_n,
    input  logic [ 7:0] cfg_gain,
    input  logic [ 3:0] cfg_shift,
    input  logic        in_valid,
    output logic        in_ready,
    input  logic [63:0] in_x,
    output logic        out_valid,
    input  logic        out_ready,
    output logic [31:0] out_y
);

  function automatic logic [7:0] scaled(logic signed [15:0] x);
    logic signed [25:0] value;
    value = 26'(x) * $signed(26'(cfg_gain));
    value = (value + ((26'sd1 <<< cfg_shift) >>> 1)) >>> cfg_shift;
    return value > 127 ? 8'd127 : value < -128 ? 8'd128 : 8'(value);
  endfunction

  assign in_ready = !out_valid || out_ready;
  always @(posedge clk) begin
    if (in_ready) begin
      out_valid <= in_valid;
      for (int n = 0; n < 4; n++) out_y[8*n+:8] <= scaled(in_x[16*n+:16]);
    end
    if (!rst_n) out_valid <= 0;
  end

endmodule
