`timescale 1ns / 1ps
// Traces a window of cycles to waves.fst. Cycle n ends with the rising edge at 10n + 5 ns.
module npu_dv_waves (
    input  logic        clk,
    output logic [31:0] burst_o
);

  // Python counts this up each time that it has written the expected beats anew.
  logic [31:0] burst  /*verilator public_flat_rw*/;
  logic [31:0] cycle = 0;
  int unsigned first, last;
  int cycles_file = 0;

  assign burst_o = burst;

  always @(posedge clk) cycle <= cycle + 1;

  initial begin
    if (!$value$plusargs("waves_until=%d", last)) last = '1;
    if ($test$plusargs("count_cycles")) cycles_file = $fopen("cycles", "w");
    if ($value$plusargs("waves_from=%d", first)) begin
      wait (cycle == first);
      $dumpfile("waves.fst");
      $dumpvars(0, npu_dv_harness);
    end
  end

  always @(negedge clk) begin
    if (cycles_file != 0 && cycle != 0) begin
      $fwrite(cycles_file, ".");
      $fflush(cycles_file);
    end
    if (cycle == last) #4 $finish;
  end

endmodule
