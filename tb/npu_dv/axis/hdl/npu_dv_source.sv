`timescale 1ns / 1ps
// Plays source.bin onto a stream, and notes in accepted.bin when each packet starts and ends.
// A record is tdata, tuser, tkeep and tlast, each in whole bytes.
module npu_dv_source
  import npu_dv_pkg::*;
#(
    parameter int DATA_BITS = 8,
    parameter int USER_BITS = 0
) (
    input  logic                                   clk,
    input  run_t                                   run,
    output logic                                   empty,
    output logic                                   tvalid = 0,
    input  logic                                   tready,
    output logic [                  DATA_BITS-1:0] tdata,
    output logic [(USER_BITS>0?USER_BITS : 1)-1:0] tuser,
    output logic [            (DATA_BITS+7)/8-1:0] tkeep,
    output logic                                   tlast
);

  localparam int USER_AT = (DATA_BITS + 7) / 8 * 8;
  localparam int KEEP_AT = USER_AT + (USER_BITS + 7) / 8 * 8;
  localparam int LAST_AT = KEEP_AT + (DATA_BITS + 63) / 64 * 8;

  logic [LAST_AT+7:0] record;
  logic [48:0] stall;
  logic [31:0] left = 0, accepted;
  logic starts_packet;
  int beats_file, log_file;

  assign empty = left == 0;

  always @(posedge clk) begin
    if (run.opening) begin
      beats_file = $fopen("source.bin", "rb");
      log_file = $fopen("accepted.bin", "wb");
      stall = {17'd0, run.source_stalls[31:0]};
      left <= run.source_beats;
      accepted <= 0;
      starts_packet <= 1;
    end else if (run.closing) begin
      $fclose(beats_file);
      $fclose(log_file);
    end else if (run.active) begin
      stall = next_stall(stall[47:0], run.source_stalls[63:32]);
      if (tvalid && tready) begin
        if (starts_packet || record[LAST_AT]) $fwrite(log_file, "%u", {run.cycle, accepted});
        starts_packet <= record[LAST_AT];
        accepted <= accepted + 1;
      end
      if (!tvalid || tready) begin
        if (!empty && !stall[48]) begin
          if ($fread(record, beats_file) != LAST_AT / 8 + 1) $fatal(1, "source.bin ends early");
          left   <= left - 1;
          tvalid <= 1;
          tdata  <= record[DATA_BITS-1:0];
          tuser  <= record[USER_AT+:$bits(tuser)];
          tkeep  <= record[KEEP_AT+:$bits(tkeep)];
          tlast  <= record[LAST_AT];
        end else if (tvalid) begin
          // Poison, so that a design that reads an idle bus is caught.
          tvalid <= 0;
`ifdef VERILATOR
          tdata <= ~tdata;
          tuser <= ~tuser;
          tlast <= !tlast;
`else
          {tdata, tuser, tkeep, tlast} <= 'x;
`endif
        end
      end
    end
  end

endmodule
