`timescale 1ns / 1ps
// Counts what npu_top's MAC array does in each cycle of a convolution. As each input packet starts,
// the counts since the last one go to profile.bin, in the order of USES in inference/device.py.
module npu_dv_profile
  import npu_dv_pkg::*;
(
    input logic   clk,
    input phase_t phase,
    input logic   beat,
    input logic   last,
    input logic   convolving,
    input logic   term,
    input logic   term_valid,
    input logic   has_tap,
    input logic   has_weights,
    input logic   replayed,     // a read that a bank conflict left incomplete
    input logic   all_read
);

  bit [31:0] busy, starved, conflict, drain, addressing;
  bit [1:0] replayed_q;  // the gap reaches the array two cycles later
  bit in_packet;
  int file;

  always @(posedge clk) begin
    replayed_q <= {replayed_q[0], replayed};
    if (convolving) begin
      if (term) busy = busy + 1;
      else if (term_valid) drain = drain + 1;
      else if (!has_tap && replayed_q[1]) conflict = conflict + 1;
      else if (!has_tap && all_read) drain = drain + 1;
      else if (!has_weights) starved = starved + 1;
      else addressing = addressing + 1;
    end
    if (beat) begin
      if (!in_packet) begin
        $fwrite(file, "%u", {addressing, drain, conflict, starved, busy});
        {addressing, drain, conflict, starved, busy} = 0;
      end
      in_packet = !last;
    end
    if (phase.opening) begin
      file = $fopen("profile.bin", "wb");
      in_packet = 0;
    end
    if (phase.closing) $fclose(file);
  end

endmodule
