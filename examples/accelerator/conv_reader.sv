// Asks for a run of words in AXI4 bursts, as many at once as the memory takes, and numbers the
// words as they come. They go straight to a buffer, so the read data never waits.
module conv_reader
  import conv_pkg::*;
(
    input logic clk,
    input logic rst_n,

    input  logic                 start,
    input  word_address_t        first,
    input  logic          [14:0] words,
    output pixel_t               index,    // of the word that is coming in
    output logic                 finished, // it is the last

    output logic [31:0] araddr,
    output logic [ 7:0] arlen,
    output logic        arvalid,
    input  logic        arready,
    input  logic        rvalid
);

  word_address_t address;
  logic [14:0] unasked;
  pixel_t last_index;

  wire [8:0] burst = burst_words(address[9:0], 28'(unasked), 256);

  assign araddr = {address, 2'b00};
  assign arlen = 8'(burst - 1);
  assign arvalid = unasked != 0;
  assign finished = rvalid && index == last_index;

  always_ff @(posedge clk) begin
    if (arvalid && arready) begin
      address <= address + 30'(burst);
      unasked <= unasked - 15'(burst);
    end
    if (rvalid) index <= index + 1;
    if (start) begin
      {address, unasked} <= {first, words};
      last_index <= pixel_t'(words - 15'd1);
      index <= 0;
    end
    if (!rst_n) unasked <= 0;
  end

endmodule
