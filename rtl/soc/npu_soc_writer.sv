// Writes words to a buffer over AXI4, and takes none beyond its capacity. A burst starts only once
// all its words are here, so it can always be completed. Its data never waits for its address.
module npu_soc_writer
  import npu_soc_pkg::*;
#(
    parameter int WORD_BYTES = 8
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic        start_i,
    input  logic [63:0] address_i,
    input  logic [31:0] capacity_i,
    input  logic        running_i,   // when it falls, what was taken is flushed
    output logic [31:0] room_o,
    output logic        overflow_o,  // a word is offered for which the buffer has no room
    output logic        idle_o,      // every word that was taken has had its response

    input  logic                    valid_i,
    output logic                    ready_o,
    input  logic [WORD_BYTES*8-1:0] word_i,

    output logic                    awvalid_o,
    input  logic                    awready_i,
    output logic [            63:0] awaddr_o,
    output logic [             7:0] awlen_o,
    output logic                    wvalid_o,
    input  logic                    wready_i,
    output logic [WORD_BYTES*8-1:0] wdata_o,
    output logic                    wlast_o,
    input  logic                    bvalid_i
);

  localparam int QUEUE_WORDS = 2 * BURST_WORDS;

  typedef logic [$clog2(QUEUE_WORDS):0] count_t;

  count_t stored, unclaimed_q;  // the latter are in no burst yet
  burst_words_t available, launched, beats_left_q;
  logic [2:0] responses_owed_q;
  logic [WORD_BYTES*8-1:0] word;
  logic taken, word_valid, in_burst, last, output_ready, beat, allowed;

  assign ready_o = running_i && room_o != '0 && stored != count_t'(QUEUE_WORDS);
  assign taken = valid_i && ready_o;
  assign overflow_o = valid_i && room_o == '0;
  assign idle_o = unclaimed_q == '0 && responses_owed_q == '0;

  assign in_burst = beats_left_q != '0;
  assign last = beats_left_q == burst_words_t'(1);
  assign beat = in_burst && word_valid && output_ready;
  assign available =
      burst_words_t'(unclaimed_q < count_t'(BURST_WORDS) ? unclaimed_q : count_t'(BURST_WORDS));
  assign allowed = (!in_burst || (beat && last)) && responses_owed_q != '1;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      room_o <= '0;
      unclaimed_q <= '0;
      beats_left_q <= '0;
      responses_owed_q <= '0;
    end else begin
      room_o <= start_i ? capacity_i : room_o - 32'(taken);
      unclaimed_q <= unclaimed_q + count_t'(taken) - count_t'(launched);
      beats_left_q <= beats_left_q + launched - burst_words_t'(beat);
      responses_owed_q <= responses_owed_q + 3'(launched != '0) - 3'(bvalid_i);
    end
  end

  npu_soc_fifo #(
      .WORDS(QUEUE_WORDS),
      .WIDTH(WORD_BYTES * 8)
  ) u_queue (
      .clk_i,
      .rst_ni,
      .push_i  (taken),
      .word_i,
      .stored_o(stored),
      .valid_o (word_valid),
      .ready_i (in_burst && output_ready),
      .word_o  (word)
  );

  npu_soc_bursts #(
      .WORD_BYTES(WORD_BYTES)
  ) u_bursts (
      .clk_i,
      .rst_ni,
      .load_i     (start_i),
      .address_i,
      .allowed_i  (allowed),
      .available_i(available),
      .flush_i    (!running_i),
      .launched_o (launched),
      .valid_o    (awvalid_o),
      .ready_i    (awready_i),
      .address_o  (awaddr_o),
      .length_o   (awlen_o)
  );

  npu_skid_buffer #(
      .payload_t(logic [WORD_BYTES*8:0])
  ) u_output (
      .clk_i,
      .rst_ni,
      .valid_i  (in_burst && word_valid),
      .ready_o  (output_ready),
      .payload_i({last, word}),
      .valid_o  (wvalid_o),
      .ready_i  (wready_i),
      .payload_o({wlast_o, wdata_o})
  );

`ifndef SYNTHESIS
  /* verilator coverage_off */
  bit was_reset;
  always @(posedge clk_i) begin
    if (!rst_ni) was_reset <= 1'b1;
    if (rst_ni && was_reset) begin
      assert (!bvalid_i || responses_owed_q != '0)
      else $error("a response comes that was not owed");
      assert (!idle_o || (stored == '0 && !word_valid && !awvalid_o && !wvalid_o))
      else $error("a word is left behind");
    end
  end
  /* verilator coverage_on */
`endif

endmodule
