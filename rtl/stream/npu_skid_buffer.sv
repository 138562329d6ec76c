// A two-entry stream register. It passes a beat every cycle, and no combinational path crosses it.
module npu_skid_buffer #(
    parameter type payload_t = logic [7:0]
) (
    input  logic     clk_i,
    input  logic     rst_ni,
    input  logic     valid_i,
    output logic     ready_o,
    input  payload_t payload_i,
    output logic     valid_o,
    input  logic     ready_i,
    output payload_t payload_o
);

  payload_t spare_q;
  logic spare_full_q, output_free;

  assign ready_o = !spare_full_q;
  assign output_free = !valid_o || ready_i;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      valid_o <= 1'b0;
      spare_full_q <= 1'b0;
    end else if (output_free) begin
      valid_o <= spare_full_q || valid_i;
      spare_full_q <= 1'b0;
    end else if (valid_i) begin
      spare_full_q <= 1'b1;
    end
  end

  always_ff @(posedge clk_i) begin
    if (spare_full_q) begin
      if (ready_i) payload_o <= spare_q;
    end else if (valid_i) begin
      if (output_free) payload_o <= payload_i;
      else spare_q <= payload_i;
    end
  end

`ifndef SYNTHESIS
  /* verilator coverage_off */
  bit was_reset;
  always @(posedge clk_i) begin
    if (!rst_ni) was_reset <= 1'b1;
    if (rst_ni && was_reset) begin
      assert (valid_o || !spare_full_q)
      else $error("a beat waits in the spare behind an empty output");
    end
  end
  /* verilator coverage_on */
`endif

endmodule
