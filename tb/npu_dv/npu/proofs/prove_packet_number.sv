// From any value the packet number only stays, gains one, or starts again at a BEGIN or a status.
// No simulation sends the 2^24 packets that would show its top bits.
module prove_packet_number
  import npu_pkg::*;
(
    input logic        clk,
    input logic        rst_n,
    input logic        valid,
    input logic [63:0] word,
    input logic        last,
    input logic [ 9:0] engines
);

  reply_t reply;
  logic [23:0] before_q;
  logic ready, known_q = 1'b0, began_q, ended_q, took_q;

  npu_decoder dut (
      .clk_i(clk), .rst_ni(rst_n), .valid_i(valid), .ready_o(ready), .word_i(word), .last_i(last),
      .command_o(), .checking_o(), .checked_i(engines[0]), .bad_field_i(engines[1]),
      .bad_address_i(engines[2]), .running_o(), .payload_valid_o(), .payload_ready_i(engines[3]),
      .payload_ends_i(engines[4]), .bad_payload_i(engines[5]), .finished_i(engines[6]),
      .fault_i(engines[7]), .stray_i(engines[8]), .replying_o(), .reply_o(reply),
      .replied_i(engines[9])
  );

  always_ff @(posedge clk) begin
    known_q  <= 1'b1;
    before_q <= reply.command;
    took_q   <= valid && ready;
    began_q  <= valid && ready && word[7:0] == OP_BEGIN;
    ended_q  <= !rst_n || engines[9];
  end

  always_comb begin
    if (known_q) begin
      assert (reply.command == before_q || (took_q && reply.command == before_q + 24'd1) ||
              (began_q && reply.command == 0) || (ended_q && &reply.command));
    end
  end

endmodule
