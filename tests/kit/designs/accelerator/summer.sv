// Gives one result for each packet: its products' sum, rounded once, or its largest `a`.
module stream_summer (
    input logic clk,
    input logic rst_n,

    input logic              largest,
    input logic signed [7:0] a_zero,
    input logic signed [7:0] b_zero,
    input logic signed [7:0] y_zero,
    input logic signed [7:0] lowest,
    input logic signed [7:0] highest,

    input  logic               in_valid,
    output logic               in_ready,
    input  logic               in_last,
    input  logic signed [ 7:0] a,
    input  logic signed [ 7:0] b,
    input  logic signed [31:0] bias,
    input  logic        [30:0] multiplier,
    input  logic        [ 4:0] right,

    output logic              out_valid,
    input  logic              out_ready,
    output logic signed [7:0] y
);

  logic first;
  logic signed [63:0] kept, sum, value;

  assign in_ready = !out_valid || out_ready;

  always_comb begin
    if (largest) sum = first || 64'(a) > kept ? 64'(a) : kept;
    else sum = (first ? 64'(bias) : kept) + (64'(a) - 64'(a_zero)) * (64'(b) - 64'(b_zero));
    value = (sum * $signed(64'(multiplier)) + (64'sd1 <<< 30 + right)) >>> 31 + right;
    value = largest ? sum : value + 64'(y_zero);
  end

  always_ff @(posedge clk) begin
    if (in_ready) out_valid <= in_valid && in_last;
    if (in_ready && in_valid) begin
      {first, kept} <= {in_last, sum};
      y <= value < 64'(lowest) ? lowest : value > 64'(highest) ? highest : 8'(value);
    end
    if (!rst_n) {first, out_valid} <= 2'b10;
  end

endmodule
