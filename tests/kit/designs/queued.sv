// Doubles a value, and gives it out through a queue.
module queued #(
    parameter int BITS = 5
) (
    input  logic        clk,
    input  logic        rst_n,
    input  logic        in_valid,
    output logic        in_ready,
    input  logic [23:0] x,
    output logic        out_valid,
    input  logic        out_ready,
    output logic [24:0] y
);
  logic [24:0] slots[1 << BITS];
  logic [BITS:0] head, tail;

  assign in_ready = (head ^ tail) != 1 << BITS;
  assign out_valid = head != tail;
  assign y = slots[head[BITS-1:0]];

  always_ff @(posedge clk) begin
    if (in_valid && in_ready) slots[tail[BITS-1:0]] <= {x, 1'b0};
    tail <= rst_n ? tail + (BITS + 1)'(in_valid && in_ready) : '0;
    head <= rst_n ? head + (BITS + 1)'(out_valid && out_ready) : '0;
  end
endmodule
