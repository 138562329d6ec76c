// On the widest bus, where a burst is longest, none leaves its 4 KiB or has more words than were there.
module prove_bursts (
    input logic        clk,
    input logic        rst_n,
    input logic        load,
    input logic [63:0] first,
    input logic        allowed,
    input logic [ 4:0] available,
    input logic        flush,
    input logic        ready
);

  logic valid, was_reset = 1'b0;
  logic [4:0] launched, launched_q;
  logic [63:0] address;
  logic [7:0] length;

  npu_soc_bursts #(.WORD_BYTES(32)) dut (
      .clk_i(clk), .rst_ni(rst_n), .load_i(load), .address_i(first), .allowed_i(allowed),
      .available_i(available), .flush_i(flush), .launched_o(launched), .valid_o(valid),
      .ready_i(ready), .address_o(address), .length_o(length)
  );

  always_ff @(posedge clk) begin
    if (!rst_n) was_reset <= 1'b1;
    if (!valid) launched_q <= launched;
  end

  always_comb begin
    assume (!load || !allowed);
    if (was_reset) begin
      assert (launched <= available);
      assert (!valid || 9'(launched_q) == 9'(length) + 9'd1);
      assert (!valid || 14'(address[11:0]) + (14'(length) << 5) + 14'd32 <= 14'd4096);
    end
  end

endmodule
