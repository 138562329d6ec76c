`timescale 1ns / 1ps
// Makes the reset, and runs one exchange for each request from axis/bulk.py.
// The clock runs only while it is busy, so cycle counts never depend on Python.
module npu_dv_control
  import npu_dv_pkg::*;
#(
    parameter int STREAMS = 2
) (
    input  logic                 clk,
    output logic                 busy,
    output logic                 rst_n = 0,
    output phase_t               phase,
    output logic [         31:0] cycle  /*verilator public_flat_rd*/ = 0,
    output logic [         63:0] source_stalls_q,
    output logic [         63:0] sink_stalls_q,
    output logic [         31:0] source_beats_q,
    output logic                 ready_after_valid_q,
    input  logic [3*STREAMS-1:0] broken_rules,
    input  logic                 source_empty,
    input  logic                 s_axis_tvalid,
    input  logic                 s_axis_tready,
    input  logic                 m_axis_tvalid,
    input  logic                 m_axis_tready
);

  // The request
  logic [31:0] requests  /*verilator public_flat_rw*/;
  logic [31:0] reset_cycles  /*verilator public_flat_rw*/;
  logic [31:0] source_beats  /*verilator public_flat_rw*/;
  logic [31:0] sink_beats  /*verilator public_flat_rw*/;
  logic [31:0] settle_cycles  /*verilator public_flat_rw*/;  // 0: stop once all is sent
  logic [31:0] patience  /*verilator public_flat_rw*/;
  logic [63:0] source_stalls  /*verilator public_flat_rw*/;
  logic [63:0] sink_stalls  /*verilator public_flat_rw*/;
  logic ready_after_valid  /*verilator public_flat_rw*/;

  // The answer
  logic [31:0] served  /*verilator public_flat_rd*/ = 0;
  logic [31:0] sent  /*verilator public_flat_rd*/ = 0;
  logic [31:0] failing_cycle  /*verilator public_flat_rd*/ = 0;
  logic [3*STREAMS-1:0] violations  /*verilator public_flat_rd*/ = 0;
  logic [15:0] handshakes  /*verilator public_flat_rd*/ = 0;  // each combination that occurred
  logic hung  /*verilator public_flat_rd*/ = 0;

  typedef enum logic [2:0] {
    IDLE,
    RESET,
    OPEN,
    RUN,
    SETTLE,
    CLOSE
  } state_e;

  state_e state = IDLE;
  logic [31:0] countdown, received, idle;
  logic stopping = 0;
  int pulse_file;

  assign busy = requests == served + 1;
  assign phase = {state == OPEN, state == RUN || state == SETTLE, state == SETTLE, state == CLOSE};

  initial pulse_file = $fopen("pulse", "a");

  always @(posedge clk) begin
    cycle <= cycle + 1;
    if (cycle[9:0] == 0) begin
      $fwrite(pulse_file, ".");
      $fflush(pulse_file);
      if ($fopen("stop", "r") != 0) stopping <= 1;
    end
    if (broken_rules != 0 && violations == 0) begin
      violations <= broken_rules;
      failing_cycle <= cycle - 1;
    end

    case (state)
      IDLE: begin
        source_stalls_q <= source_stalls;
        sink_stalls_q <= sink_stalls;
        source_beats_q <= source_beats;
        ready_after_valid_q <= ready_after_valid;
        countdown <= reset_cycles;
        rst_n <= reset_cycles == 0;
        if (reset_cycles == 0) state <= OPEN;
        else state <= RESET;
      end
      RESET: begin
        countdown <= countdown - 1;
        if (countdown == 1) begin
          rst_n <= 1;
          state <= OPEN;
        end
      end
      OPEN: begin
        sent = 0;
        handshakes <= 0;
        received = 0;
        idle = 0;
        countdown <= settle_cycles;
        state <= RUN;
      end
      RUN: begin
        handshakes[{s_axis_tvalid, s_axis_tready, m_axis_tvalid, m_axis_tready}] <= 1;
        // A cycle counts as idle only if the design, not a stall of ours, is what stands still.
        if (!m_axis_tvalid && (s_axis_tvalid || source_empty)) idle = idle + 1;
        if (s_axis_tvalid && s_axis_tready) begin
          sent = sent + 1;
          idle = 0;
        end
        if (m_axis_tvalid && m_axis_tready) begin
          received = received + 1;
          idle = 0;
        end
        if (idle >= patience && violations == 0) begin
          hung <= 1;
          failing_cycle <= cycle;
        end
        if (idle >= patience || violations != 0 || stopping || received > sink_beats ||
            (sent == source_beats && (received == sink_beats || settle_cycles == 0))) begin
          if (settle_cycles == 0) state <= CLOSE;
          else state <= SETTLE;
        end
      end
      SETTLE: begin
        countdown <= countdown - 1;
        if (countdown == 1) state <= CLOSE;
      end
      default: begin
        served <= served + 1;
        state  <= IDLE;
      end
    endcase
  end

endmodule
