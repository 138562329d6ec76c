// An int8 NPU that runs whole models from one command stream; docs/packets.md gives the format.
// The engines are held in reset between commands, which also clears whatever an error left behind.
module npu_top
  import npu_pkg::*;
#(
    parameter  int ROWS             = 8,
    parameter  int LANES            = 8,
    parameter  int REQUANT_LANES    = LANES,
    parameter  int ACTIVATION_BYTES = 262144,
    parameter  int WEIGHT_BYTES     = 16384,
    localparam int STREAM_BYTES     = LANES > 8 ? LANES : 8
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic                      s_axis_tvalid,
    output logic                      s_axis_tready,
    input  logic [STREAM_BYTES*8-1:0] s_axis_tdata,
    input  logic                      s_axis_tlast,

    output logic                      m_axis_tvalid,
    input  logic                      m_axis_tready,
    output logic [STREAM_BYTES*8-1:0] m_axis_tdata,
    output logic [  STREAM_BYTES-1:0] m_axis_tkeep,
    output logic                      m_axis_tlast
);

  localparam int WORD_BITS = LANES * 8;
  localparam int WEIGHT_WORDS = WEIGHT_BYTES / LANES;
  localparam int ADDRESS_BITS = $clog2(ACTIVATION_BYTES / LANES);

  if (ROWS < 2 || ROWS > 32 || ROWS != 1 << $clog2(ROWS)) begin : g_bad_rows
    $fatal(1, "npu_top: ROWS must be a power of two from 2 to 32");
  end
  if (LANES < 2 || LANES > 32 || LANES != 1 << $clog2(LANES)) begin : g_bad_lanes
    $fatal(1, "npu_top: LANES must be a power of two from 2 to 32");
  end
  if (ACTIVATION_BYTES != LANES << ADDRESS_BITS || ADDRESS_BITS < 10 || ADDRESS_BITS > 23)
  begin : g_bad_activation_bytes
    $fatal(1, "npu_top: ACTIVATION_BYTES must be LANES times a power of two from 2^10 to 2^23");
  end
  if (WEIGHT_BYTES != LANES << $clog2(WEIGHT_WORDS) || WEIGHT_WORDS < 2) begin : g_bad_weight_bytes
    $fatal(1, "npu_top: WEIGHT_BYTES must be LANES times a power of two from 2");
  end

  // ---------------------------------------------------------------- the command

  command_t command;
  tensor_t source, target;
  reply_t reply;
  logic checking, checked, bad_field, bad_address, running, engines_rst_n, replying, replied;
  logic payload_valid, weights_ready, weights_end, result_valid, result_last, result_fault;
  logic is_load, is_store, is_conv, is_depthwise, is_convolution, is_pool, is_add;
  logic has_window, by_byte;
  logic [ADDRESS_BITS:0] source_pixels, target_pixels;
  logic [23:0] terms;

  assign source = command.source;
  assign target = command.target;
  assign is_load = command.opcode == OP_LOAD;
  assign is_store = command.opcode == OP_STORE;
  assign is_conv = command.opcode == OP_CONV;
  assign is_depthwise = command.opcode == OP_DEPTHWISE;
  assign is_convolution = is_conv || is_depthwise;
  assign is_add = command.opcode == OP_ADD;
  assign is_pool = command.opcode == OP_MAX_POOL || command.opcode == OP_AVERAGE_POOL;
  assign has_window = is_convolution || is_pool;
  assign by_byte = command.opcode == OP_SOFTMAX || command.opcode == OP_RESHAPE;
  assign engines_rst_n = rst_ni && running;

  npu_decoder #(
      .ROWS (ROWS),
      .LANES(LANES)
  ) u_decoder (
      .clk_i,
      .rst_ni,
      .valid_i        (s_axis_tvalid),
      .ready_o        (s_axis_tready),
      .word_i         (s_axis_tdata[63:0]),
      .last_i         (s_axis_tlast),
      .command_o      (command),
      .checking_o     (checking),
      .checked_i      (checked),
      .bad_field_i    (bad_field),
      .bad_address_i  (bad_address),
      .running_o      (running),
      .payload_valid_o(payload_valid),
      .payload_ready_i(is_load || weights_ready),
      .payload_ends_i (is_load ? result_last : weights_end),
      .finished_i     (result_valid && result_last),
      .fault_i        (result_valid && result_fault),
      .replying_o     (replying),
      .reply_o        (reply),
      .replied_i      (replied)
  );

  npu_command_check #(
      .LANES       (LANES),
      .ADDRESS_BITS(ADDRESS_BITS),
      .WEIGHT_WORDS(WEIGHT_WORDS)
  ) u_check (
      .clk_i,
      .rst_ni         (checking),
      .command_i      (command),
      .done_o         (checked),
      .bad_field_o    (bad_field),
      .bad_address_o  (bad_address),
      .source_pixels_o(source_pixels),
      .target_pixels_o(target_pixels),
      .terms_o        (terms)
  );

  // ---------------------------------------------------------------- reading operands

  logic window_valid, linear_valid, request_ready;
  logic [ROWS*ADDRESS_BITS-1:0] window_addresses;
  logic [ADDRESS_BITS-1:0] linear_address, write_address;
  logic [ROWS-1:0] window_inside;
  read_tag_t window_tag, linear_tag, tag;

  npu_window_walker #(
      .ROWS        (ROWS),
      .LANES       (LANES),
      .ADDRESS_BITS(ADDRESS_BITS)
  ) u_window (
      .clk_i,
      .rst_ni            (engines_rst_n && has_window),
      .all_channels_i    (is_conv),
      .single_i          (is_pool),
      .window_i          (command.window),
      .depth_multiplier_i(command.depth_multiplier),
      .base_i            (ADDRESS_BITS'(source.address)),
      .block_words_i     (source_pixels[ADDRESS_BITS-1:0]),
      .input_height_i    (source.height),
      .input_width_i     (source.width),
      .input_channels_i  (source.channels),
      .output_height_i   (target.height),
      .output_width_i    (target.width),
      .output_channels_i (target.channels),
      .valid_o           (window_valid),
      .ready_i           (request_ready),
      .addresses_o       (window_addresses),
      .inside_o          (window_inside),
      .tag_o             (window_tag)
  );

  npu_linear_reader #(
      .LANES       (LANES),
      .ADDRESS_BITS(ADDRESS_BITS)
  ) u_linear (
      .clk_i,
      .rst_ni       (engines_rst_n && !has_window && !is_load),
      .by_byte_i    (by_byte),
      .paired_i     (is_add),
      .base_i       (ADDRESS_BITS'(source.address)),
      .second_base_i(ADDRESS_BITS'(command.second_address)),
      .pixels_i     (source_pixels),
      .channels_i   (source.channels),
      .valid_o      (linear_valid),
      .ready_i      (request_ready),
      .address_o    (linear_address),
      .tag_o        (linear_tag)
  );

  logic words_valid, is_padding, convolver_ready, apu_ready, responder_ready;
  logic [ROWS*WORD_BITS-1:0] words;
  logic [WORD_BITS-1:0] result;
  logic [LANES-1:0] write_lanes;

  npu_activation_memory #(
      .ROWS        (ROWS),
      .LANES       (LANES),
      .ADDRESS_BITS(ADDRESS_BITS)
  ) u_memory (
      .clk_i,
      .rst_ni(engines_rst_n),
      .write_i(write_lanes),
      .write_address_i(write_address),
      .write_data_i(result),
      .request_valid_i(window_valid || linear_valid),
      .request_ready_o(request_ready),
      .addresses_i({
        window_addresses[ROWS*ADDRESS_BITS-1:ADDRESS_BITS],
        has_window ? window_addresses[ADDRESS_BITS-1:0] : linear_address
      }),
      .wanted_i(has_window ? window_inside : ROWS'(1)),
      .tag_i(has_window ? window_tag : linear_tag),
      .fill_i(source.zero_point),
      .valid_o(words_valid),
      .ready_i(is_convolution ? convolver_ready : is_store ? responder_ready : apu_ready),
      .words_o(words),
      .filled_o(is_padding),
      .tag_o(tag)
  );

  // ---------------------------------------------------------------- the engines

  logic convolver_valid, convolver_fault, apu_valid, apu_fault;
  logic [WORD_BITS-1:0] convolver_result, apu_result;

  npu_convolver #(
      .ROWS         (ROWS),
      .LANES        (LANES),
      .REQUANT_LANES(REQUANT_LANES),
      .WEIGHT_WORDS (WEIGHT_WORDS),
      .PIXEL_BITS   (ADDRESS_BITS + 1)
  ) u_convolver (
      .clk_i,
      .rst_ni             (engines_rst_n && is_convolution),
      .depthwise_i        (is_depthwise),
      .restream_i         (command.restream),
      .terms_i            (terms),
      .pixels_i           (target_pixels),
      .channels_i         (target.channels),
      .input_zero_point_i (source.zero_point),
      .weight_zero_point_i(command.weight_zero_point),
      .output_zero_point_i(target.zero_point),
      .act_min_i          (command.act_min),
      .act_max_i          (command.act_max),
      .payload_valid_i    (payload_valid),
      .payload_ready_o    (weights_ready),
      .payload_i          (s_axis_tdata[WORD_BITS-1:0]),
      .payload_ends_o     (weights_end),
      .tap_valid_i        (words_valid),
      .tap_ready_o        (convolver_ready),
      .tap_words_i        (words),
      .tap_tag_i          (tag),
      .result_valid_o     (convolver_valid),
      .result_o           (convolver_result),
      .fault_o            (convolver_fault)
  );

  npu_apu #(
      .LANES        (LANES),
      .REQUANT_LANES(REQUANT_LANES)
  ) u_apu (
      .clk_i,
      .rst_ni             (engines_rst_n),
      .opcode_i           (command.opcode),
      .source_zero_point_i(source.zero_point),
      .second_zero_point_i(command.second_zero_point),
      .target_zero_point_i(target.zero_point),
      .act_min_i          (command.act_min),
      .act_max_i          (command.act_max),
      .source_scale_i     (command.source_scale),
      .second_scale_i     (command.second_scale),
      .target_scale_i     (command.target_scale),
      .valid_i            (words_valid),
      .ready_o            (apu_ready),
      .word_i             (words[WORD_BITS-1:0]),
      .padding_i          (is_padding),
      .lanes_i            (tag.lanes),
      .lane_i             (tag.last_lane),
      .last_i             (tag.last),
      .result_valid_o     (apu_valid),
      .result_o           (apu_result),
      .fault_o            (apu_fault)
  );

  // ---------------------------------------------------------------- writing results

  logic [7:0] result_lane, result_lanes;
  logic unused_last_channel;

  assign result_valid = running && (is_load ? payload_valid : convolver_valid || apu_valid);
  assign result_fault = is_convolution ? convolver_fault : apu_fault;
  assign result =
      is_load ? s_axis_tdata[WORD_BITS-1:0] : is_convolution ? convolver_result : apu_result;
  assign write_lanes =
      !result_valid ? '0 : by_byte ? LANES'(1) << result_lane : ~({LANES{1'b1}} << result_lanes);

  npu_tensor_cursor #(
      .LANES       (LANES),
      .ADDRESS_BITS(ADDRESS_BITS)
  ) u_writer (
      .clk_i,
      .rst_ni        (engines_rst_n),
      .by_byte_i     (by_byte),
      .base_i        (ADDRESS_BITS'(target.address)),
      .pixels_i      (target_pixels),
      .channels_i    (target.channels),
      .step_i        (result_valid),
      .address_o     (write_address),
      .lane_o        (result_lane),
      .lanes_o       (result_lanes),
      .last_channel_o(unused_last_channel),
      .last_o        (result_last)
  );

  npu_responder #(
      .LANES       (LANES),
      .STREAM_BYTES(STREAM_BYTES)
  ) u_responder (
      .clk_i,
      .rst_ni,
      .replying_i  (replying),
      .reply_i     (reply),
      .replied_o   (replied),
      .word_valid_i(words_valid && running),
      .word_ready_o(responder_ready),
      .word_i      (words[WORD_BITS-1:0]),
      .word_lanes_i(tag.lanes),
      .word_last_i (tag.last),
      .m_axis_tvalid,
      .m_axis_tready,
      .m_axis_tdata,
      .m_axis_tkeep,
      .m_axis_tlast
  );

  logic unused_checked_as_zero;
  assign unused_checked_as_zero =
      ^{source.reserved0, source.reserved1, target.reserved0, target.reserved1};

endmodule
