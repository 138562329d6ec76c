// The handshake of a fixed-latency datapath: load_o[n] is the enable of the registers of stage n.
// A payload rides along, and all stages stop together while the last one is refused.
module npu_pipeline #(
    parameter int  STAGES    = 2,
    parameter type payload_t = logic [7:0]
) (
    input  logic              clk_i,
    input  logic              rst_ni,
    input  logic              valid_i,
    output logic              ready_o,
    input  payload_t          payload_i,
    output logic [STAGES-1:0] load_o,
    output logic              valid_o,
    input  logic              ready_i,
    output payload_t          payload_o
);

  logic [STAGES-1:0] valid_d, valid_q;

  assign valid_d = {valid_q[STAGES-2:0], valid_i};
  assign valid_o = valid_q[STAGES-1];
  assign ready_o = !valid_o || ready_i;
  assign load_o  = ready_o ? valid_d : '0;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) valid_q <= '0;
    else if (ready_o) valid_q <= valid_d;
  end

  for (genvar n = 0; n < STAGES; n++) begin : g_stage
    payload_t payload_q;
    if (n == 0) begin : g_first
      always_ff @(posedge clk_i) if (load_o[n]) payload_q <= payload_i;
    end else begin : g_later
      always_ff @(posedge clk_i) if (load_o[n]) payload_q <= g_stage[n-1].payload_q;
    end
  end

  assign payload_o = g_stage[STAGES-1].payload_q;

endmodule
