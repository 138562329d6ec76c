// Elementwise add and clamp. An add sends a and then b through the same scalers, so it takes two
// cycles a beat, and a requantizer with half the multipliers keeps up with it.
module npu_eltwise
  import npu_pkg::*;
#(
    parameter int LANES       = 8,
    parameter int MULTIPLIERS = LANES / 2
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic                s_axis_tvalid,
    output logic                s_axis_tready,
    input  logic [LANES*16-1:0] s_axis_tdata,   // a's lanes, then b's
    input  eltwise_user_t       s_axis_tuser,
    input  logic                s_axis_tlast,

    output logic               m_axis_tvalid,
    input  logic               m_axis_tready,
    output logic [LANES*8-1:0] m_axis_tdata,
    output logic [  LANES-1:0] m_axis_tkeep,
    output logic [  LANES-1:0] m_axis_tuser,   // fault, by lane
    output logic               m_axis_tlast
);

  localparam int LANE_BITS = $bits(requant_lane_t);
  localparam int HEADROOM = 20;  // operands are scaled as x * 2^20
  localparam logic [30:0] HALF = 31'h4000_0000;

  typedef struct packed {
    logic        last;
    logic        is_b;
    logic        complete;
    logic [5:0]  shift;
    logic [30:0] multiplier;
    logic [7:0]  act_max;
    logic [7:0]  act_min;
    logic [7:0]  zero_point;
    logic [7:0]  lanes;
  } settings_t;

  scale_t a_scale, b_scale, sum_scale;
  logic is_b_q, is_clamp, complete, accepting;
  logic [2:0] load;
  logic [30:0] operand_multiplier;
  logic [5:0] operand_shift;
  int8_t operand_zero_point;

  assign a_scale = s_axis_tuser.a_scale;
  assign b_scale = s_axis_tuser.b_scale;
  assign sum_scale = s_axis_tuser.scale;
  assign is_clamp = s_axis_tuser.operation == ELTWISE_CLAMP;
  assign complete = is_clamp || is_b_q;
  assign s_axis_tready = accepting && (!s_axis_tvalid || complete);

  // A clamp takes a alone, through scales that come to exactly one.
  assign operand_multiplier = is_clamp ? HALF : is_b_q ? b_scale.multiplier : a_scale.multiplier;
  assign operand_shift = is_clamp ? 6'(1 - HEADROOM) : is_b_q ? b_scale.shift : a_scale.shift;
  assign operand_zero_point =
      is_clamp ? 8'd0 : is_b_q ? s_axis_tuser.b_zero_point : s_axis_tuser.a_zero_point;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) is_b_q <= 1'b0;
    else if (load[0]) is_b_q <= !complete;
  end

  settings_t settings, settings_q;
  logic scaled_valid, scaled_ready, sum_valid_q, sum_ready, accumulate;
  logic [LANES*LANE_BITS-1:0] sums;

  npu_pipeline #(
      .STAGES   (3),
      .payload_t(settings_t)
  ) u_pipeline (
      .clk_i,
      .rst_ni,
      .valid_i(s_axis_tvalid),
      .ready_o(accepting),
      .payload_i({
        s_axis_tlast,
        is_b_q,
        complete,
        is_clamp ? 6'd1 : sum_scale.shift,
        is_clamp ? HALF : sum_scale.multiplier,
        s_axis_tuser.act_max,
        s_axis_tuser.act_min,
        is_clamp ? 8'd0 : s_axis_tuser.zero_point,
        s_axis_tuser.lanes
      }),
      .load_o(load),
      .valid_o(scaled_valid),
      .ready_i(scaled_ready),
      .payload_o(settings)
  );

  // An a can wait in its own register while the requantizer still works on the last sum.
  assign scaled_ready = !settings.complete || !sum_valid_q || sum_ready;
  assign accumulate = scaled_valid && scaled_ready;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) sum_valid_q <= 1'b0;
    else if (!sum_valid_q || sum_ready) sum_valid_q <= scaled_valid && settings.complete;
    if (accumulate && settings.complete) settings_q <= settings;
  end

  for (genvar lane = 0; lane < LANES; lane++) begin : g_lane
    int8_t operand;
    int32_t centred, scaled, a_q, sum, sum_q;
    logic fault, a_fault_q, fault_q;

    assign operand = is_b_q ? s_axis_tdata[(LANES+lane)*8+:8] : s_axis_tdata[lane*8+:8];
    assign centred = (32'(operand) - 32'(operand_zero_point)) <<< HEADROOM;
    assign sum = a_q + scaled;

    npu_scale u_scale (
        .clk_i,
        .load_i      (load),
        .value_i     (centred),
        .multiplier_i(operand_multiplier),
        .shift_i     (operand_shift),
        .fault_i     (1'b0),
        .value_o     (scaled),
        .fault_o     (fault)
    );

    always_ff @(posedge clk_i) begin
      if (accumulate) begin
        if (!settings.complete) begin
          a_q <= scaled;
          a_fault_q <= fault;
        end else if (settings.is_b) begin
          sum_q   <= sum;
          fault_q <= a_fault_q || fault || sum_overflows(a_q[31], scaled[31], sum[31]);
        end else begin
          sum_q   <= scaled;
          fault_q <= 1'b0;
        end
      end
    end

    assign sums[lane*LANE_BITS+:LANE_BITS] = {
      2'b00, settings_q.shift, fault_q, settings_q.multiplier, sum_q
    };
  end

  npu_requant #(
      .LANES      (LANES),
      .MULTIPLIERS(MULTIPLIERS)
  ) u_requant (
      .clk_i,
      .rst_ni,
      .s_axis_tvalid(sum_valid_q),
      .s_axis_tready(sum_ready),
      .s_axis_tdata(sums),
      .s_axis_tuser({
        16'd0, settings_q.act_max, settings_q.act_min, settings_q.zero_point, settings_q.lanes
      }),
      .s_axis_tlast(settings_q.last),
      .m_axis_tvalid,
      .m_axis_tready,
      .m_axis_tdata,
      .m_axis_tkeep,
      .m_axis_tuser,
      .m_axis_tlast
  );

  logic unused_bits;
  assign unused_bits = ^{
    s_axis_tuser.reserved,
    a_scale.reserved0,
    a_scale.reserved1,
    b_scale.reserved0,
    b_scale.reserved1,
    sum_scale.reserved0,
    sum_scale.reserved1,
    settings_q.is_b,
    settings_q.complete
  };

endmodule
