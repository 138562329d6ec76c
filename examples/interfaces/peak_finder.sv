// Gives the highest or lowest sample of each packet, and the first place at which it stands.
module peak_finder #(
    parameter type sample_t = logic [7:0],
    parameter type peak_t   = logic [12:0]  // a sample, and below it a place
) (
    input logic            rst_n,
    input peak_pkg::goal_e goal,
    flow_if.consumer       samples,
    flow_if.producer       peaks
);

  localparam int PLACE_BITS = $bits(peak_t) - $bits(sample_t);

  logic [PLACE_BITS-1:0] place, best_place;
  sample_t best, sample;
  logic beats;

  assign sample = samples.payload;
  assign beats = goal == peak_pkg::HIGHEST ? sample > best : sample < best;
  assign samples.stall = peaks.vld && peaks.stall;
  assign peaks.payload = {best, best_place};
  assign peaks.eop = 1'b1;

  always_ff @(posedge samples.clk or negedge rst_n) begin
    if (!rst_n) begin
      place <= '0;
      peaks.vld <= 1'b0;
    end else if (!samples.stall) begin
      if (samples.vld) place <= samples.eop ? '0 : place + 1'b1;
      peaks.vld <= samples.vld && samples.eop;
    end
  end

  always_ff @(posedge peaks.clk) begin
    if (samples.vld && !samples.stall && (place == '0 || beats)) {best, best_place} <= {sample, place};
  end

endmodule
