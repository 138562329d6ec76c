// Reads a program over AXI4, and asks only for words that the queue behind it has room for.
// From the first word with an error response on, words are dropped and no more are asked for.
module npu_soc_reader
  import npu_soc_pkg::*;
#(
    parameter int WORD_BYTES  = 8,
    parameter int QUEUE_WORDS = 128
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic        start_i,
    input  logic [63:0] address_i,
    input  logic [31:0] words_i,
    input  logic        running_i,
    output logic        idle_o,       // no word is on its way
    output logic        exhausted_o,  // none will be passed on any more
    output logic [ 1:0] error_o,

    input  logic [$clog2(QUEUE_WORDS):0] queued_i,
    output logic                         word_valid_o,

    output logic        arvalid_o,
    input  logic        arready_i,
    output logic [63:0] araddr_o,
    output logic [ 7:0] arlen_o,
    input  logic        rvalid_i,
    input  logic [ 1:0] rresp_i
);

  typedef logic [$clog2(QUEUE_WORDS):0] count_t;

  logic [31:0] unasked_q;
  count_t awaited_q;
  burst_words_t available, launched;
  logic failed, allowed;

  assign failed = error_o[1];
  assign idle_o = awaited_q == '0;
  assign exhausted_o = failed || (idle_o && unasked_q == '0);
  assign word_valid_o = rvalid_i && !rresp_i[1] && !failed;
  assign available = burst_words_t'(unasked_q < BURST_WORDS ? unasked_q : BURST_WORDS);
  assign allowed =
      running_i && !failed && awaited_q + queued_i <= count_t'(QUEUE_WORDS - BURST_WORDS);

  always_ff @(posedge clk_i) begin
    if (!rst_ni) awaited_q <= '0;
    else awaited_q <= awaited_q + count_t'(launched) - count_t'(rvalid_i);
  end

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      unasked_q <= words_i;
      error_o   <= AXI_OKAY;
    end else begin
      unasked_q <= unasked_q - 32'(launched);
      if (rvalid_i && !failed) error_o <= rresp_i;
    end
  end

  npu_soc_bursts #(
      .WORD_BYTES(WORD_BYTES)
  ) u_bursts (
      .clk_i,
      .rst_ni,
      .load_i     (start_i),
      .address_i,
      .allowed_i  (allowed),
      .available_i(available),
      .flush_i    (1'b1),
      .launched_o (launched),
      .valid_o    (arvalid_o),
      .ready_i    (arready_i),
      .address_o  (araddr_o),
      .length_o   (arlen_o)
  );

`ifndef SYNTHESIS
  /* verilator coverage_off */
  bit was_reset;
  always @(posedge clk_i) begin
    if (!rst_ni) was_reset <= 1'b1;
    if (rst_ni && was_reset) begin
      assert (!rvalid_i || !idle_o)
      else $error("a word comes that was not asked for");
    end
  end
  /* verilator coverage_on */
`endif

endmodule
