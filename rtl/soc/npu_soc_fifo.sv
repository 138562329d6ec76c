// A queue in a RAM, which passes a word every cycle. Whoever pushes must see that it has room.
module npu_soc_fifo #(
    parameter int WORDS = 32,
    parameter int WIDTH = 8
) (
    input  logic                   clk_i,
    input  logic                   rst_ni,
    input  logic                   push_i,
    input  logic [      WIDTH-1:0] word_i,
    output logic [$clog2(WORDS):0] stored_o,  // beside the word that is offered
    output logic                   valid_o,
    input  logic                   ready_i,
    output logic [      WIDTH-1:0] word_o
);

  localparam int BITS = $clog2(WORDS);

  logic [BITS:0] pushed_q, fetched_q;
  logic output_free, fetch;

  assign stored_o = pushed_q - fetched_q;
  assign output_free = !valid_o || ready_i;
  assign fetch = output_free && stored_o != '0;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      pushed_q  <= '0;
      fetched_q <= '0;
      valid_o   <= 1'b0;
    end else begin
      if (push_i) pushed_q <= pushed_q + 1'b1;
      if (fetch) fetched_q <= fetched_q + 1'b1;
      if (output_free) valid_o <= fetch;
    end
  end

  npu_ram #(
      .WORDS(WORDS),
      .WIDTH(WIDTH)
  ) u_ram (
      .clk_i,
      .write_i        (push_i),
      .write_address_i(pushed_q[BITS-1:0]),
      .write_data_i   (word_i),
      .read_i         (fetch),
      .read_address_i (fetched_q[BITS-1:0]),
      .read_data_o    (word_o)
  );

`ifndef SYNTHESIS
  /* verilator coverage_off */
  bit was_reset;
  always @(posedge clk_i) begin
    if (!rst_ni) was_reset <= 1'b1;
    if (rst_ni && was_reset) begin
      assert (!push_i || !stored_o[BITS])
      else $error("a word is pushed onto a full queue");
    end
  end
  /* verilator coverage_on */
`endif

endmodule
