// One output channel: its filter, four multipliers, an accumulator and TFLite's requantization.
// A term is named in one cycle and summed in the next, and a whole sum is scaled in the third.
module conv_channel
  import conv_pkg::*;
(
    input logic clk,

    input logic         load,
    input logic  [10:0] load_index,  // the bias, the multiplier, the shift, then each term's weights
    input logic  [31:0] load_word,
    input term_t        term,

    input logic           add,
    input logic           first,
    input logic [4*9-1:0] inputs,  // less their zero point

    input  logic       scale,
    input  logic [7:0] zero,
    input  logic [7:0] lowest,
    input  logic [7:0] highest,
    output logic [7:0] result
);

  logic [31:0] filter[MostTerms];
  logic [31:0] weights;
  logic signed [31:0] bias, sum;
  logic [30:0] multiplier;
  logic signed [5:0] shift;

  function automatic logic signed [17:0] products(input logic [4*9-1:0] x, input logic [31:0] w);
    products = 0;
    for (int n = 0; n < 4; n++) products += 18'($signed(x[n*9+:9])) * 18'($signed(w[n*8+:8]));
  endfunction

  // The product's ties round up, and then the shift's round away from zero.
  function automatic logic [7:0] requantized(input logic signed [31:0] acc);
    logic [4:0] right;
    logic signed [31:0] raised;
    logic signed [32:0] value;
    right = shift < 0 ? 5'(-shift) : 0;
    raised = shift < 0 ? acc : acc <<< shift[4:0];
    value = 33'((64'(raised) * $signed(64'(multiplier)) + 64'sh4000_0000) >>> 31);
    if (right != 0) value = (value + (33'sd1 <<< (right - 1)) - $signed(33'(value < 0))) >>> right;
    value += 33'($signed(zero));
    if (value < 33'($signed(lowest))) requantized = lowest;
    else if (value > 33'($signed(highest))) requantized = highest;
    else requantized = value[7:0];
  endfunction

  always_ff @(posedge clk) begin
    if (load) begin
      case (load_index)
        0: bias <= load_word;
        1: multiplier <= load_word[30:0];
        2: shift <= load_word[5:0];
        default: filter[term_t'(load_index-11'd3)] <= load_word;
      endcase
    end
    weights <= filter[term];
    if (add) sum <= (first ? bias : sum) + 32'(products(inputs, weights));
    if (scale) result <= requantized(sum);
  end

endmodule
