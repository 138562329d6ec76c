`timescale 1ns / 1ps
// Numbers the rising edges from 0, and traces to waves.fst from the cycle that +waves_from names.
module npu_dv_waves (
    input logic clk
);

  int unsigned cycle = 0;

  always @(posedge clk) cycle <= cycle + 1;

`ifdef NPU_DV_WAVES
  int unsigned first;

  initial begin
    if ($value$plusargs("waves_from=%d", first)) begin
      wait (cycle == first);
      $dumpfile("waves.fst");
      $dumpvars(0, npu_dv_harness);
    end
  end
`endif

endmodule
