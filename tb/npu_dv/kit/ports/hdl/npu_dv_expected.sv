`timescale 1ns / 1ps
// For waves: the beat that the scoreboard expects on one sink, from expectedN.bin.
module npu_dv_expected #(
    parameter int INDEX     = 0,
    parameter int DATA_BITS = 8
) (
    input  logic                 clk,
    input  logic [         31:0] burst,
    input  logic                 tvalid,
    input  logic                 tready,
    input  logic [DATA_BITS-1:0] tdata,
    output logic [DATA_BITS-1:0] expected,
    output logic                 mismatch
);

  localparam int BITS = (DATA_BITS + 7) / 8 * 8;

  logic [31:0] open_burst = 0;
  logic [2*BITS-1:0] record, expected_q = 0;  // {bits that matter, tdata}
  int file = 0;

  assign expected = expected_q[DATA_BITS-1:0];
  assign mismatch = tvalid && ((tdata ^ expected) & expected_q[BITS+:DATA_BITS]) !== 0;

  always @(posedge clk) begin
    if (burst == open_burst + 1) begin
      if (file != 0) $fclose(file);
      file = $fopen($sformatf("expected%0d.bin", INDEX), "rb");
      open_burst <= burst;
    end
    if (burst == open_burst + 1 || (file != 0 && tvalid && tready)) begin
      if ($fread(record, file) != 0) expected_q <= record;
      else expected_q <= 0;
    end
  end

endmodule
