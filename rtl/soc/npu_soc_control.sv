// Starts a run, stops it for the first reason that comes, and finishes once the bus is quiet.
// A failed write replaces any other reason, as the results can then not be trusted.
module npu_soc_control
  import npu_soc_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input  logic        start_i,
    input  logic        abort_i,
    input  logic        unaligned_i,
    input  logic [31:0] cycle_limit_i,
    output logic        starting_o,
    output logic        running_o,
    output logic        busy_o,
    output logic        finishing_o,
    output logic [ 3:0] ending_o,
    output logic [31:0] cycles_left_o,

    input logic       reply_beat_i,
    input logic       reply_last_i,
    input logic [7:0] reply_cause_i,
    input logic       overflow_i,
    input logic       starved_i,      // the NPU waits for a word that will not come
    input logic [1:0] read_error_i,
    input logic       bvalid_i,
    input logic [1:0] bresp_i,
    input logic       bus_idle_i
);

  logic [3:0] ending;
  logic in_reply_q, is_status, write_fails;

  assign starting_o = start_i && !busy_o;
  assign finishing_o = busy_o && !running_o && bus_idle_i;
  // A status is the only reply of one beat.
  assign is_status = reply_beat_i && reply_last_i && !in_reply_q;
  assign write_fails = bvalid_i && bresp_i[1] &&
      ending_o != ENDING_WRITE_SLVERR && ending_o != ENDING_WRITE_DECERR;

  always_comb begin
    ending = ENDING_NONE;
    if (write_fails && bresp_i == AXI_SLVERR) ending = ENDING_WRITE_SLVERR;
    else if (write_fails) ending = ENDING_WRITE_DECERR;
    else if (starting_o && unaligned_i) ending = ENDING_UNALIGNED;
    else if (running_o) begin
      if (is_status && reply_cause_i == '0) ending = ENDING_FINISHED;
      else if (is_status) ending = ENDING_NPU_ERROR;
      else if (overflow_i) ending = ENDING_RESULT_FULL;
      else if (starved_i && read_error_i == AXI_SLVERR) ending = ENDING_READ_SLVERR;
      else if (starved_i && read_error_i == AXI_DECERR) ending = ENDING_READ_DECERR;
      else if (starved_i) ending = ENDING_NO_END;
      else if (abort_i) ending = ENDING_ABORTED;
      else if (cycles_left_o == 32'd1) ending = ENDING_TIMED_OUT;
    end
  end

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      busy_o <= 1'b0;
      running_o <= 1'b0;
      ending_o <= ENDING_NONE;
      cycles_left_o <= '0;
    end else begin
      busy_o <= starting_o || (busy_o && !finishing_o);
      running_o <= (starting_o || running_o) && ending == ENDING_NONE;
      if (starting_o || ending != ENDING_NONE) ending_o <= ending;
      if (starting_o) cycles_left_o <= cycle_limit_i;
      else if (running_o && cycles_left_o != '0) cycles_left_o <= cycles_left_o - 1'b1;
    end
  end

  always_ff @(posedge clk_i) begin
    if (!running_o) in_reply_q <= 1'b0;
    else if (reply_beat_i) in_reply_q <= !reply_last_i;
  end

`ifndef SYNTHESIS
  /* verilator coverage_off */
  bit was_reset;
  always @(posedge clk_i) begin
    if (!rst_ni) was_reset <= 1'b1;
    if (rst_ni && was_reset) begin
      assert (busy_o || (bus_idle_i && !running_o))
      else $error("the DMA works while no run is under way");
      assert (!finishing_o || ending_o != ENDING_NONE)
      else $error("a run finishes for no reason");
    end
  end
  /* verilator coverage_on */
`endif

endmodule
