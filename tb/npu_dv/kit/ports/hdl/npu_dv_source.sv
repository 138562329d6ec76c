`timescale 1ns / 1ps
// Plays sourceN.bin onto a stream, and notes in acceptedN.bin when each packet starts and ends.
// A record is tdata, tuser, tkeep if KEEP, and tlast, each in whole bytes, and the record in whole
// 32-bit words.
module npu_dv_source
  import npu_dv_pkg::*;
#(
    parameter int INDEX     = 0,
    parameter int CALL_BITS = 64,  // the widest record of any source, as a DPI function has one type
    parameter int DATA_BITS = 8,
    parameter int USER_BITS = 0,
    parameter bit KEEP      = 0,
    parameter bit POISON    = 1
) (
    input  logic                                   clk,
    input  logic                                   rst_n,
    input  phase_t                                 phase,
    input  logic [                           31:0] cycle,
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
  localparam int LAST_AT = KEEP_AT + (KEEP ? (DATA_BITS + 63) / 64 * 8 : 0);
  localparam int BITS = LAST_AT / 32 * 32 + 32;

  // The request, and how far it has got
  logic [63:0] stalls  /*verilator public_flat_rw*/;
  logic [63:0] holds  /*verilator public_flat_rw*/;
  logic [31:0] beats  /*verilator public_flat_rw*/;
  logic [31:0] accepted  /*verilator public_flat_rd*/;
  logic [31:0] late  /*verilator public_flat_rd*/;  // of those, while the exchange settles
  logic [31:0] written  /*verilator public_flat_rd*/;

  logic [48:0] stall;
  logic [41:0] hold;
  logic [31:0] left = 0;
  logic starts_packet;

`ifdef VERILATOR
  import "DPI-C" function chandle npu_dv_open(input string name, input string mode);
  import "DPI-C" function void npu_dv_read(input chandle file, output bit [CALL_BITS-1:0] record, input int bytes);
  import "DPI-C" function void npu_dv_close(input chandle file);
  import "DPI-C" function void npu_dv_note(input chandle file, input int beat, input int cycle);
  chandle beats_file, log_file;
  logic [CALL_BITS-1:0] record;
`else
  int beats_file, log_file;
  logic [BITS-1:0] record;
`endif

  assign empty = left == 0;

  initial if (!POISON) {tdata, tuser, tkeep, tlast} = 0;

  always @(posedge clk) begin
    if (phase.active) begin
      stall = next_stall(stall[47:0], stalls[63:32]);
      if (hold[40:25] != 0) begin
        hold = next_hold(hold[40:0], holds[47:0]);
        stall[48] = stall[48] || hold[41];
      end
      if (tvalid && tready) begin
        if (starts_packet || tlast) begin
`ifdef VERILATOR
          npu_dv_note(log_file, accepted, cycle);
`else
          $fwrite(log_file, "%u", {cycle, accepted});
`endif
          written = written + 1;
        end
        starts_packet = tlast;
        accepted = accepted + 1;
        late = late + 32'(phase.settling);
      end
      if (!tvalid || tready) begin
        if (!empty && !stall[48]) begin
`ifdef VERILATOR
          npu_dv_read(beats_file, record, BITS / 8);
`else
          if ($fscanf(beats_file, "%u", record) != 1) $fatal(1, "a source's file ends early");
`endif
          left   <= left - 1;
          tvalid <= 1;
          tdata  <= record[DATA_BITS-1:0];
          tuser  <= record[USER_AT+:$bits(tuser)];
          if (KEEP) tkeep <= record[(KEEP?KEEP_AT : 0)+:$bits(tkeep)];
          tlast <= record[LAST_AT];
        end else if (tvalid) begin
          tvalid <= 0;
          if (POISON) begin  // so that a design that reads an idle bus is caught
`ifdef VERILATOR
            tdata <= ~record[DATA_BITS-1:0];
            tuser <= ~record[USER_AT+:$bits(tuser)];
            tlast <= !tlast;
`else
            {tdata, tuser, tkeep, tlast} <= 'x;
`endif
          end
        end
      end
    end else begin
      if (tready || !rst_n) tvalid <= 0;  // another source may have ended the exchange
      if (!rst_n) left <= 0;
      if (phase.opening) begin
        if (beats != 0) begin
`ifdef VERILATOR
          beats_file = npu_dv_open($sformatf("source%0d.bin", INDEX), "rb");
          log_file   = npu_dv_open($sformatf("accepted%0d.bin", INDEX), "r+b");
`else
          beats_file = $fopen($sformatf("source%0d.bin", INDEX), "rb");
          log_file   = $fopen($sformatf("accepted%0d.bin", INDEX), "r+b");
`endif
        end
        stall = {17'd0, stalls[31:0]};
        hold = {1'b0, holds[63:48], 25'd0};
        left <= beats;
        accepted = 0;
        late = 0;
        written = 0;
        starts_packet = 1;
      end else if (phase.closing && beats != 0) begin
`ifdef VERILATOR
        npu_dv_close(beats_file);
        npu_dv_close(log_file);
`else
        $fclose(beats_file);
        $fclose(log_file);
`endif
      end
    end
  end

endmodule
