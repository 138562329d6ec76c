`timescale 1ns / 1ps
// Traces a window of cycles to waves.fst, with the beat that the scoreboard expects beside the
// actual one. Cycle n ends with the rising edge at 10n + 5 ns.
module npu_dv_waves #(
    parameter int DATA_BITS = 8
) (
    input  logic                 clk,
    input  logic                 tvalid,
    input  logic                 tready,
    input  logic [DATA_BITS-1:0] tdata,
    output logic [DATA_BITS-1:0] expected_tdata,
    output logic                 mismatch
);

  localparam int BITS = (DATA_BITS + 7) / 8 * 8;

  // Python counts this up each time that it has written expected.bin anew.
  logic [31:0] phase  /*verilator public_flat_rw*/;
  logic [31:0] open_phase = 0, cycle = 0;
  logic [2*BITS-1:0] record, expected_q = 0;  // {bits that matter, tdata}
  int unsigned first, last;
  int file = 0, cycles_file = 0;

  assign expected_tdata = expected_q[DATA_BITS-1:0];
  assign mismatch = tvalid && ((tdata ^ expected_tdata) & expected_q[BITS+:DATA_BITS]) != 0;

  always @(posedge clk) begin
    cycle <= cycle + 1;
    if (phase == open_phase + 1) begin
      if (file != 0) $fclose(file);
      file = $fopen("expected.bin", "rb");
      open_phase <= phase;
    end
    if (phase == open_phase + 1 || (file != 0 && tvalid && tready)) begin
      if ($fread(record, file) != 0) expected_q <= record;
      else expected_q <= 0;
    end
  end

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
