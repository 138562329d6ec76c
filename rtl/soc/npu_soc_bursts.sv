// An AXI4 address channel that walks up from a word's address. Each burst runs to the end of its
// block, or with flush_i as far as there are words. load_i must wait until none is offered.
module npu_soc_bursts
  import npu_soc_pkg::*;
#(
    parameter int WORD_BYTES = 8
) (
    input logic clk_i,
    input logic rst_ni,

    input logic        load_i,
    input logic [63:0] address_i,

    input  logic         allowed_i,
    input  burst_words_t available_i,
    input  logic         flush_i,
    output burst_words_t launched_o,   // the words of a burst that starts now, or 0

    output logic        valid_o,
    input  logic        ready_i,
    output logic [63:0] address_o,
    output logic [ 7:0] length_o
);

  localparam int BYTE_BITS = $clog2(WORD_BYTES);
  localparam int BLOCK_BITS = $clog2(BURST_WORDS);

  logic [63-BYTE_BITS:0] word_q;
  logic [BLOCK_BITS-1:0] length_q;
  burst_words_t to_block_end, words;

  assign to_block_end = burst_words_t'(BURST_WORDS) - burst_words_t'(word_q[BLOCK_BITS-1:0]);
  assign words = available_i >= to_block_end ? to_block_end : flush_i ? available_i : '0;
  assign launched_o = allowed_i && !valid_o ? words : '0;
  assign address_o = {word_q, BYTE_BITS'(0)};
  assign length_o = 8'(length_q);

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      valid_o <= 1'b0;
      word_q  <= '0;
    end else if (!valid_o) begin
      valid_o  <= launched_o != '0;
      length_q <= BLOCK_BITS'(words - 1'b1);
      if (load_i) word_q <= address_i[63:BYTE_BITS];
    end else if (ready_i) begin
      valid_o <= 1'b0;
      word_q  <= word_q + (64 - BYTE_BITS)'(length_q) + 1'b1;
    end
  end

  logic unused_byte;
  assign unused_byte = ^address_i[BYTE_BITS-1:0];

`ifndef SYNTHESIS
  /* verilator coverage_off */
  bit was_reset;
  always @(posedge clk_i) begin
    if (!rst_ni) was_reset <= 1'b1;
    if (rst_ni && was_reset) begin
      assert (!load_i || (!valid_o && launched_o == '0))
      else $error("an address is loaded under a burst");
    end
  end
  /* verilator coverage_on */
`endif

endmodule
