`timescale 1ns / 1ps
// What the control tells the sources and the sinks, and the stall sequence of traffic.py.
package npu_dv_pkg;

  typedef struct packed {
    logic opening;
    logic active;
    logic settling;
    logic closing;
    logic blocking;  // the sinks refuse everything, ahead of a reset
  } phase_t;

  // One cycle on: {paused, cycles of pause left, xorshift state}
  function automatic logic [48:0] next_stall(input logic [47:0] stall, input logic [31:0] shape);
    logic [31:0] state, length;
    if (stall[47:32] != 0) return {1'b1, stall[47:32] - 16'd1, stall[31:0]};
    state  = stall[31:0] ^ (stall[31:0] << 13);
    state  = state ^ (state >> 17);
    state  = state ^ (state << 5);
    length = (state >> 16) * (shape >> 16);
    // A mask, as the simulator's processor would mispredict a branch
    return {{1'b1, length[31:16]} & {17{state[15:0] < shape[15:0]}}, state};
  endfunction

  // One cycle on, while holds are left: {held, holds left, cycles into the gap and its hold}
  function automatic logic [41:0] next_hold(input logic [40:0] state, input logic [47:0] shape);
    logic [24:0] passed, gap;
    gap = 25'(shape[23:0]) + 25'(state[40:25]) - 25'd1;
    passed = state[24:0] + 25'd1;
    if (passed == 25'(shape[47:24]) + gap)
      return {shape[47:24] != 0, state[40:25] - 16'd1, 25'd0};
    return {passed > gap, state[40:25], passed};
  endfunction

endpackage
