// The activation processing unit: hands words from the memory to the block that the command names.
// Results cannot be refused. Softmax and reshape give a byte at a time, repeated in every lane.
module npu_apu
  import npu_pkg::*;
#(
    parameter int LANES         = 8,
    parameter int REQUANT_LANES = LANES
) (
    input logic clk_i,
    input logic rst_ni,

    input logic   [7:0] opcode_i,
    input logic   [7:0] source_zero_point_i,
    input logic   [7:0] second_zero_point_i,
    input logic   [7:0] target_zero_point_i,
    input logic   [7:0] act_min_i,
    input logic   [7:0] act_max_i,
    input scale_t       source_scale_i,
    input scale_t       second_scale_i,
    input scale_t       target_scale_i,

    input  logic               valid_i,
    output logic               ready_o,
    input  logic [LANES*8-1:0] word_i,
    input  logic               padding_i,
    input  logic [        7:0] lanes_i,
    input  logic [        7:0] lane_i,
    input  logic               last_i,

    output logic               result_valid_o,
    output logic [LANES*8-1:0] result_o,
    output logic               fault_o
);

  logic is_average, is_pool, is_add, is_eltwise, is_softmax, is_reshape;
  logic [7:0] chosen_byte;

  assign is_average = opcode_i == OP_AVERAGE_POOL;
  assign is_pool = is_average || opcode_i == OP_MAX_POOL;
  assign is_add = opcode_i == OP_ADD;
  assign is_eltwise = is_add || opcode_i == OP_CLAMP;
  assign is_softmax = opcode_i == OP_SOFTMAX;
  assign is_reshape = opcode_i == OP_RESHAPE;
  assign chosen_byte = 8'(word_i >> lane_i * 8);

  logic pool_ready, pool_valid, unused_pool_last;
  logic [LANES*8-1:0] pool_result;
  logic [LANES-1:0] pool_faults, unused_pool_keep;

  npu_pool #(
      .LANES(LANES)
  ) u_pool (
      .clk_i,
      .rst_ni,
      .s_axis_tvalid(valid_i && is_pool),
      .s_axis_tready(pool_ready),
      .s_axis_tdata (word_i),
      .s_axis_tuser ({22'd0, padding_i, is_average, act_max_i, act_min_i, lanes_i}),
      .s_axis_tlast (last_i),
      .m_axis_tvalid(pool_valid),
      .m_axis_tready(1'b1),
      .m_axis_tdata (pool_result),
      .m_axis_tkeep (unused_pool_keep),
      .m_axis_tuser (pool_faults),
      .m_axis_tlast (unused_pool_last)
  );

  // An add's operands arrive one after the other. The next a is taken while the block, which
  // needs two cycles, still holds the last pair.
  logic [LANES*8-1:0] early_q, a_q, b_q;
  logic [7:0] pair_lanes_q;
  logic is_early, pair_valid_q, pair_free, eltwise_ready, eltwise_valid, unused_eltwise_last;
  logic [LANES*8-1:0] eltwise_result;
  logic [LANES-1:0] eltwise_faults, unused_eltwise_keep;

  assign is_early  = is_add && !last_i;
  assign pair_free = !pair_valid_q || eltwise_ready;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) pair_valid_q <= 1'b0;
    else if (pair_free) pair_valid_q <= valid_i && is_eltwise && !is_early;

    if (valid_i && is_eltwise) begin
      if (is_early) begin
        early_q <= word_i;
      end else if (pair_free) begin
        a_q <= is_add ? early_q : word_i;
        b_q <= word_i;
        pair_lanes_q <= lanes_i;
      end
    end
  end

  npu_eltwise #(
      .LANES      (LANES),
      .MULTIPLIERS(REQUANT_LANES > 1 ? REQUANT_LANES / 2 : 1)
  ) u_eltwise (
      .clk_i,
      .rst_ni,
      .s_axis_tvalid(pair_valid_q),
      .s_axis_tready(eltwise_ready),
      .s_axis_tdata({b_q, a_q}),
      .s_axis_tuser({
        16'd0,
        target_scale_i,
        second_scale_i,
        source_scale_i,
        second_zero_point_i,
        source_zero_point_i,
        is_add ? 8'(ELTWISE_ADD) : 8'(ELTWISE_CLAMP),
        act_max_i,
        act_min_i,
        target_zero_point_i,
        pair_lanes_q
      }),
      .s_axis_tlast(1'b1),
      .m_axis_tvalid(eltwise_valid),
      .m_axis_tready(1'b1),
      .m_axis_tdata(eltwise_result),
      .m_axis_tkeep(unused_eltwise_keep),
      .m_axis_tuser(eltwise_faults),
      .m_axis_tlast(unused_eltwise_last)
  );

  logic softmax_ready, softmax_valid, softmax_fault, unused_softmax_last;
  logic [7:0] softmax_result;

  npu_softmax u_softmax (
      .clk_i,
      .rst_ni,
      .s_axis_tvalid(valid_i && is_softmax),
      .s_axis_tready(softmax_ready),
      .s_axis_tdata (chosen_byte),
      .s_axis_tuser ({11'd0, 5'(source_scale_i.shift), 1'b0, source_scale_i.multiplier}),
      .s_axis_tlast (last_i),
      .m_axis_tvalid(softmax_valid),
      .m_axis_tready(1'b1),
      .m_axis_tdata (softmax_result),
      .m_axis_tuser (softmax_fault),
      .m_axis_tlast (unused_softmax_last)
  );

  assign ready_o = is_pool ? pool_ready :
      is_eltwise ? is_early || pair_free : is_softmax ? softmax_ready : 1'b1;
  assign result_valid_o = pool_valid || eltwise_valid || softmax_valid || (valid_i && is_reshape);
  assign result_o = is_pool ? pool_result :
      is_eltwise ? eltwise_result : {LANES{is_softmax ? softmax_result : chosen_byte}};
  assign fault_o = is_pool ? pool_faults != 0 :
      is_eltwise ? eltwise_faults != 0 : is_softmax && softmax_fault;

endmodule
