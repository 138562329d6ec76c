// Turns a program's words into packets: each is a word with its length, and then its beats.
// The lengths are taken out ahead of the queue, so the NPU never waits for one.
module npu_soc_framer #(
    parameter int WORD_BYTES  = 8,
    parameter int QUEUE_WORDS = 128
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic                         word_valid_i,
    input  logic [     WORD_BYTES*8-1:0] word_i,
    output logic [$clog2(QUEUE_WORDS):0] queued_o,
    output logic                         empty_o,

    output logic                    m_axis_tvalid,
    input  logic                    m_axis_tready,
    output logic [WORD_BYTES*8-1:0] m_axis_tdata,
    output logic                    m_axis_tlast
);

  logic [31:0] beats_left_q;
  logic in_packet;

  assign in_packet = beats_left_q != '0;
  assign empty_o   = queued_o == '0 && !m_axis_tvalid;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) beats_left_q <= '0;
    else if (word_valid_i) beats_left_q <= in_packet ? beats_left_q - 1'b1 : word_i[31:0];
  end

  npu_soc_fifo #(
      .WORDS(QUEUE_WORDS),
      .WIDTH(WORD_BYTES * 8 + 1)
  ) u_queue (
      .clk_i,
      .rst_ni,
      .push_i  (word_valid_i && in_packet),
      .word_i  ({beats_left_q == 32'd1, word_i}),
      .stored_o(queued_o),
      .valid_o (m_axis_tvalid),
      .ready_i (m_axis_tready),
      .word_o  ({m_axis_tlast, m_axis_tdata})
  );

endmodule
