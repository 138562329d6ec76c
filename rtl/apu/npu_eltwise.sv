// Elementwise operations on two operands, and clamp. A beat sends a and then b through the same
// scalers, so it takes two cycles, and a requantizer with half the multipliers keeps up with it.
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
  localparam logic [5:0] NO_HEADROOM = -6'd19;  // with HALF, undoes the lanes' 2^20
  /* verilator lint_off UNUSEDPARAM */  // its bench holds it to this
  localparam int HELD_RESULTS = 4;  // that it works on while its output is held up
  /* verilator lint_on UNUSEDPARAM */

  // For the requantizer. A scale is {shift, multiplier}.
  typedef struct packed {
    logic        last;
    logic [36:0] unsloped_scale;
    logic [36:0] scale;
    logic [7:0]  act_max;
    logic [7:0]  act_min;
    logic [7:0]  zero_point;
    logic [7:0]  lanes;
  } settings_t;

  scale_t a_scale, b_scale, result_scale;
  logic is_b_q, is_clamp, is_raw, is_squaring, is_unscaled, complete, accepting;
  logic [2:0] load, operation;
  logic [30:0] operand_multiplier, result_multiplier;
  logic [5:0] operand_shift;
  int8_t operand_zero_point;

  assign a_scale = s_axis_tuser.a_scale;
  assign b_scale = s_axis_tuser.b_scale;
  assign result_scale = s_axis_tuser.scale;
  assign operation = 3'(s_axis_tuser.operation);
  assign is_clamp = operation == 3'(ELTWISE_CLAMP);
  assign is_squaring = operation == 3'(ELTWISE_SQUARED_DIFFERENCE);
  assign is_raw = is_clamp || operation == 3'(ELTWISE_MAXIMUM) || operation == 3'(ELTWISE_MINIMUM);
  assign is_unscaled = is_raw || operation == 3'(ELTWISE_MUL) || operation == 3'(ELTWISE_PRELU);
  assign complete = is_clamp || is_b_q;
  assign s_axis_tready = accepting && (!s_axis_tvalid || complete);

  // What an operation does not scale goes through scales that come to exactly one.
  assign operand_multiplier = is_unscaled ? HALF : is_b_q ? b_scale.multiplier : a_scale.multiplier;
  assign result_multiplier = is_raw ? HALF : result_scale.multiplier;
  assign operand_shift = is_unscaled ? NO_HEADROOM : is_b_q ? b_scale.shift : a_scale.shift;
  assign operand_zero_point =
      is_raw ? 8'd0 : is_b_q ? s_axis_tuser.b_zero_point : s_axis_tuser.a_zero_point;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) is_b_q <= 1'b0;
    else if (load[0]) is_b_q <= !complete;
  end

  settings_t settings, settings_q;
  logic [2:0] scaled_operation;
  logic scaled_valid, scaled_ready, scaled_complete, sum_valid_q, sum_ready, combine;
  logic [LANES*LANE_BITS-1:0] sums;

  npu_pipeline #(
      .STAGES   (3),
      .payload_t(logic [$bits(settings_t)+3:0])
  ) u_pipeline (
      .clk_i,
      .rst_ni,
      .valid_i(s_axis_tvalid),
      .ready_o(accepting),
      .payload_i({
        complete,
        operation,
        s_axis_tlast,
        a_scale.shift,
        a_scale.multiplier,
        is_raw ? 6'd1 : result_scale.shift,
        result_multiplier,
        s_axis_tuser.act_max,
        s_axis_tuser.act_min,
        is_raw ? 8'd0 : s_axis_tuser.zero_point,
        s_axis_tuser.lanes
      }),
      .load_o(load),
      .valid_o(scaled_valid),
      .ready_i(scaled_ready),
      .payload_o({scaled_complete, scaled_operation, settings})
  );

  // An a can wait in its own register while the requantizer still works on the last result.
  assign scaled_ready = !scaled_complete || !sum_valid_q || sum_ready;
  assign combine = scaled_valid && scaled_ready && scaled_complete;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) sum_valid_q <= 1'b0;
    else if (!sum_valid_q || sum_ready) sum_valid_q <= scaled_valid && scaled_complete;
    if (combine) settings_q <= settings;
  end

  for (genvar lane = 0; lane < LANES; lane++) begin : g_lane
    int32_t result;
    logic [36:0] scale;
    logic unsloped, fault;

    npu_eltwise_lane u_lane (
        .clk_i,
        .load_i      (load),
        .operand_i   (is_b_q ? s_axis_tdata[(LANES+lane)*8+:8] : s_axis_tdata[lane*8+:8]),
        .zero_point_i(operand_zero_point),
        .squaring_i  (is_squaring),
        .multiplier_i(operand_multiplier),
        .shift_i     (operand_shift),
        .hold_i      (scaled_valid && !scaled_complete),
        .combine_i   (combine),
        .operation_i (scaled_operation),
        .result_o    (result),
        .unsloped_o  (unsloped),
        .fault_o     (fault)
    );

    assign scale = unsloped ? settings_q.unsloped_scale : settings_q.scale;
    assign sums[lane*LANE_BITS+:LANE_BITS] = {2'b00, scale[36:31], fault, scale[30:0], result};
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
    s_axis_tuser.operation,
    a_scale.reserved0,
    a_scale.reserved1,
    b_scale.reserved0,
    b_scale.reserved1,
    result_scale.reserved0,
    result_scale.reserved1
  };

`ifndef SYNTHESIS
  /* verilator coverage_off */
  bit was_reset;
  always @(posedge clk_i) begin
    if (!rst_ni) was_reset <= 1'b1;
    if (rst_ni && was_reset) begin
      assert (!is_b_q || s_axis_tvalid)
      else $error("an a has no b");
    end
  end
  /* verilator coverage_on */
`endif

endmodule
