// npu_pipeline loses, repeats and reorders nothing. It never looks at a payload, so two bits do.
module prove_pipeline (
    input logic       clk,
    input logic       rst_n,
    input logic       valid_in,
    input logic [1:0] payload_in,
    input logic       ready_out
);

  logic ready_in, valid_out;
  logic [1:0] payload_out;

  npu_pipeline #(.STAGES(4), .payload_t(logic [1:0])) dut (
      .clk_i(clk), .rst_ni(rst_n), .load_o(), .valid_i(valid_in), .ready_o(ready_in),
      .payload_i(payload_in), .valid_o(valid_out), .ready_i(ready_out), .payload_o(payload_out)
  );

  prove_queue #(4, 3) u_queue (.*);

endmodule
