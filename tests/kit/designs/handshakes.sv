// Several small units side by side, each behind another kind of port.
package handshakes_pkg;
  typedef enum logic [1:0] {KEEP = 0, NEGATE = 1, HALVE = 3} op_e;
  typedef struct packed {
    logic signed [7:0] value;
    logic [3:0] tag;
  } item_t;
endpackage

module handshakes
  import handshakes_pkg::*;
(
    input logic clk,
    input logic rst,

    // valid and stall, with a struct, an enum, an unpacked array and a wide field
    input  logic        a_vld,
    output logic        a_stall,
    input  item_t       a_item,
    input  op_e         a_op,
    input  logic [ 5:0] a_pair [2],
    input  logic [99:0] a_wide,
    output logic        b_vld_n,
    input  logic        b_rdy,
    output item_t       b_item,
    output logic [ 5:0] b_pair [2],
    output logic [99:0] b_wide,

    // an enable for each stage, and a field that comes a cycle late
    input  logic       c_en,
    input  logic       c_en_q,
    input  logic [7:0] c_x,
    input  logic [7:0] c_late,
    output logic [9:0] d_sum,

    // start, and a done that stays
    input  logic       e_start,
    input  logic [2:0] e_count,
    output logic       f_done,
    output logic [5:0] f_square,

    // a one-place FIFO that must not be written when full, or read when empty
    input  logic       g_write,
    output logic       g_full,
    input  logic [3:0] g_data,
    input  logic       h_read,
    output logic       h_empty,
    output logic [3:0] h_data,

    // the sum of a packet, at most one beat in three cycles
    input  logic       i_valid,
    input  logic       i_first,
    input  logic       i_last,
    input  logic [3:0] i_x,
    output logic       j_valid,
    output logic [7:0] j_sum,

    output logic [3:0] status
);

  assign status  = 0;
  assign a_stall = !b_vld_n && !b_rdy;
  logic [5:0] first_q, second_q;
  assign b_pair[0] = second_q;
  assign b_pair[1] = first_q;

  wire signed [7:0] value = a_item.value;
  always @(posedge clk) begin
    if (!a_stall) begin
      b_vld_n <= !a_vld;
      b_item <= {a_op == NEGATE ? -value : a_op == HALVE ? value >>> 1 : value, ~a_item.tag};
      {first_q, second_q} <= {a_pair[1], a_pair[0]};
      b_wide <= a_wide + 100'd1;
    end
    if (rst) b_vld_n <= 1;
    if (!rst && a_vld && a_op == 2) $error("not an operation");
  end

  logic [7:0] x_q;
  always @(posedge clk) begin
    if (c_en) x_q <= c_x;
    if (c_en_q) d_sum <= 10'(x_q) + 10'(c_late);
  end

  logic [2:0] count, left;
  logic busy;
  always @(posedge clk) begin
    if (e_start) {count, left, f_square, f_done, busy} <= {e_count, e_count, 8'd1};
    else if (busy && left == 0) {f_done, busy} <= 2'b10;
    else if (busy) {left, f_square} <= {left - 3'd1, f_square + 6'(count)};
    if (rst) {f_done, busy} <= 2'b10;
  end

  assign h_empty = !g_full;
  always @(posedge clk) begin
    if (g_write) h_data <= g_data;
    g_full <= !rst && (g_write || g_full && !h_read);
    if (!rst && (g_write && g_full || h_read && h_empty)) $error("misused");
  end

  logic [1:0] recent;
  always @(posedge clk) begin
    recent <= rst ? 0 : {recent[0], i_valid};
    if (i_valid) j_sum <= (i_first ? 0 : j_sum) + 8'(i_x);
    j_valid <= !rst && i_valid && i_last;
    if (!rst && i_valid && recent != 0) $error("too fast");
  end

endmodule
