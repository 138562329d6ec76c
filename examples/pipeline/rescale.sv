// Adds a bias, scales and saturates, in three stages. Nothing moves while `ce` is low.
// `gain`, `shift` and `offset` must not change while a value is in flight.
module rescale #(
    parameter int N = 2
) (
    input  wire                clk,
    input  wire                ce,
    input  wire         [ 7:0] gain,
    input  wire         [ 3:0] shift,
    input  wire  signed [ 7:0] offset,
    input  wire  signed [14:0] sum     [N],
    input  wire  signed [ 7:0] bias,
    output logic [N-1:0][ 7:0] level,
    output logic [N-1:0]       clipped
);

  for (genvar i = 0; i < N; i++) begin : gen_lane
    logic signed [15:0] biased;
    logic signed [23:0] product;

    // To the nearest, with ties away from zero
    wire        [15:0] nudge = ((16'd1 << shift) - 16'(product[23])) >> 1;
    wire signed [23:0] value = ((product + $signed(24'(nudge))) >>> shift) + 24'(offset);
    wire               fits = &value[23:7] || ~|value[23:7];

    always_ff @(posedge clk) begin
      if (ce) begin
        biased     <= 16'(sum[i]) + 16'(bias);
        product    <= 24'(biased) * $signed({16'd0, gain});
        level[i]   <= fits ? value[7:0] : {value[23], {7{!value[23]}}};
        clipped[i] <= !fits;
      end
    end
  end

endmodule
