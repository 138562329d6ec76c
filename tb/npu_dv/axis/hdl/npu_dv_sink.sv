`timescale 1ns / 1ps
// Drives tready and writes each beat to sink.bin: the cycle, tdata, tuser, tkeep and then
// {held, tlast}, each in whole bytes, and the record in whole 32-bit words.
module npu_dv_sink
  import npu_dv_pkg::*;
#(
    parameter int DATA_BITS = 8,
    parameter int USER_BITS = 0
) (
    input  logic                                   clk,
    input  run_t                                   run,
    input  logic                                   tvalid,
    output logic                                   tready,
    input  logic [                  DATA_BITS-1:0] tdata,
    input  logic [(USER_BITS>0?USER_BITS : 1)-1:0] tuser,
    input  logic [            (DATA_BITS+7)/8-1:0] tkeep,
    input  logic                                   tlast
);

  localparam int USER_AT = 32 + (DATA_BITS + 7) / 8 * 8;
  localparam int KEEP_AT = USER_AT + (USER_BITS + 7) / 8 * 8;
  localparam int FLAGS_AT = KEEP_AT + (DATA_BITS + 63) / 64 * 8;

  bit [(FLAGS_AT+39)/32*32-1:0] record = 0;  // two-state, as dead lanes may be X
  logic [48:0] stall;
  logic willing = 0, held = 0;
  int file;

  assign tready = willing && run.active;

  always @(posedge clk) begin
    held <= tvalid && !tready;
    if (run.opening) begin
      file  = $fopen("sink.bin", "wb");
      stall = {17'd0, run.sink_stalls[31:0]};
      willing <= 0;
    end else if (run.closing) begin
      $fclose(file);
    end else if (run.active) begin
      stall = next_stall(stall[47:0], run.sink_stalls[63:32]);
      willing <= run.settling || (!stall[48] && (!run.ready_after_valid || (tvalid && !tready)));
      if (tvalid && tready) begin
        record[31:0] = run.cycle;
        record[32+:DATA_BITS] = tdata;
        record[USER_AT+:$bits(tuser)] = tuser;
        record[KEEP_AT+:$bits(tkeep)] = tkeep;
        record[FLAGS_AT+:2] = {held, tlast};
        $fwrite(file, "%u", record);
      end
    end
  end

endmodule
