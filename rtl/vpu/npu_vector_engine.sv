// Runs a VECTOR command: hands the vector unit the payload as its program, and then the source's
// words. Past the source's end the last word repeats, so no program can wait for ever.
module npu_vector_engine
  import npu_vpu_pkg::*;
#(
    parameter int LANES = 8
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic         payload_valid_i,
    output logic         payload_ready_o,
    input  instruction_t payload_i,
    output logic         payload_ends_o,
    output logic         bad_payload_o,

    input  logic               valid_i,
    output logic               ready_o,
    input  logic [LANES*8-1:0] word_i,
    input  logic [        7:0] lanes_i,
    input  logic               last_i,

    output logic               result_valid_o,
    output logic [LANES*8-1:0] result_o
);

  logic [PROGRAM_BITS-1:0] written_q;
  logic started_q, programmed_q, exhausted_q, write, taken, unused_last;
  logic [LANES-1:0] unused_keep;

  assign payload_ready_o = started_q;  // the unit is idle, and so takes an instruction at once
  assign payload_ends_o = payload_i.operation == VPU_FINISH;
  assign write = payload_valid_i && started_q;
  assign ready_o = programmed_q && taken;
  assign bad_payload_o = write && (
      payload_i.reserved0 != 0 || payload_i.reserved1 != 0 || payload_i.operation > VPU_AGAIN ||
      payload_i.format > FORMAT_BOOL || (&written_q && !payload_ends_o));

  always_ff @(posedge clk_i) begin
    started_q <= rst_ni;  // tvalid may rise only after the reset's end
    if (!rst_ni) begin
      written_q <= '0;
      programmed_q <= 1'b0;
      exhausted_q <= 1'b0;
    end else if (write) begin
      written_q <= written_q + 1'b1;
      programmed_q <= payload_ends_o;
    end else if (valid_i && ready_o) begin
      exhausted_q <= last_i;
    end
  end

  npu_vpu #(
      .LANES(LANES)
  ) u_vpu (
      .clk_i,
      .rst_ni,
      .s_axis_tvalid(programmed_q ? valid_i || exhausted_q : write),
      .s_axis_tready(taken),
      .s_axis_tdata (word_i),
      .s_axis_tuser (programmed_q ? {72'd0, lanes_i} : {payload_i, 16'h0100}),
      .s_axis_tlast (1'b1),
      .m_axis_tvalid(result_valid_o),
      .m_axis_tready(1'b1),
      .m_axis_tdata (result_o),
      .m_axis_tkeep (unused_keep),
      .m_axis_tlast (unused_last)
  );

  logic unused_fields;
  assign unused_fields = ^payload_i;

endmodule
