`timescale 1ns / 1ps
// Drives tready and writes each beat to sinkN.bin: the cycle, tdata, tuser, tkeep and then
// {held, tlast}, each in whole bytes, and the record in whole 32-bit words.
module npu_dv_sink
  import npu_dv_pkg::*;
#(
    parameter int INDEX     = 0,
    parameter int CALL_BITS = 64,  // the widest record of any sink, as a DPI function has one type
    parameter int DATA_BITS = 8,
    parameter int USER_BITS = 0,
    parameter bit STALLS    = 1
) (
    input  logic                                   clk,
    input  phase_t                                 phase,
    input  logic [                           31:0] cycle,
    output logic                                   none_due,
    output logic                                   one_due,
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
  localparam int BITS = (FLAGS_AT + 39) / 32 * 32;

  // The request, and how far it has got
  logic [63:0] stalls  /*verilator public_flat_rw*/;
  logic [63:0] holds  /*verilator public_flat_rw*/;
  logic [31:0] beats  /*verilator public_flat_rw*/;
  logic ready_after_valid  /*verilator public_flat_rw*/;
  logic [31:0] written  /*verilator public_flat_rd*/ = 0;

  bit [BITS-1:0] record = 0;  // two-state, as dead lanes may be X
  logic [48:0] stall;
  logic [41:0] hold;
  logic willing = 0, held = 0, is_open = 0;
  logic [31:0] due = 0;

`ifdef VERILATOR
  import "DPI-C" function chandle npu_dv_open(input string name, input string mode);
  import "DPI-C" function void npu_dv_write(input chandle file, input bit [CALL_BITS-1:0] record, input int bytes);
  import "DPI-C" function void npu_dv_close(input chandle file);
  chandle file;
`else
  int file;
`endif

  assign tready = ((willing && !phase.blocking) || !STALLS) && phase.active;
  assign none_due = due == 0;
  assign one_due = due == 1;

  always @(posedge clk) begin
    held <= tvalid && !tready;
    if (phase.opening) begin
      due <= beats;
      written = 0;
      stall = {17'd0, stalls[31:0]};
      hold = {1'b0, holds[63:48], 25'd0};
      willing <= 0;
    end else if (phase.closing && is_open) begin
      is_open = 0;
`ifdef VERILATOR
      npu_dv_close(file);
`else
      $fclose(file);
`endif
    end else if (phase.active) begin
      stall = next_stall(stall[47:0], stalls[63:32]);
      if (hold[40:25] != 0) begin
        hold = next_hold(hold[40:0], holds[47:0]);
        stall[48] = stall[48] || hold[41];
      end
      willing <= phase.settling || (!stall[48] && (!ready_after_valid || (tvalid && !tready)));
      if (tvalid && tready) begin
        due <= due - 1;
        written = written + 1;
        if (!is_open) begin
          is_open = 1;
`ifdef VERILATOR
          file = npu_dv_open($sformatf("sink%0d.bin", INDEX), "r+b");
`else
          file = $fopen($sformatf("sink%0d.bin", INDEX), "r+b");
`endif
        end
        record[31:0] = cycle;
        record[32+:DATA_BITS] = tdata;
        record[USER_AT+:$bits(tuser)] = tuser;
        record[KEEP_AT+:$bits(tkeep)] = tkeep;
        record[FLAGS_AT+:2] = {held, tlast};
`ifdef VERILATOR
        npu_dv_write(file, CALL_BITS'(record), BITS / 8);
`else
        $fwrite(file, "%u", record);
`endif
      end
    end
  end

endmodule
