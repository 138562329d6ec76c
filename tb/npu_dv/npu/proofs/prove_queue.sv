// A stream cell gives exactly the beats that it took, in order, and each within LATENCY cycles of
// coming to the front. The model is a plain queue.
module prove_queue #(
    parameter int CAPACITY = 2,
    parameter int LATENCY  = 0
) (
    input logic       clk,
    input logic       rst_n,
    input logic       valid_in,
    input logic       ready_in,
    input logic [1:0] payload_in,
    input logic       valid_out,
    input logic       ready_out,
    input logic [1:0] payload_out
);

  logic started = 0;
  logic [2*CAPACITY+1:0] queue, moved;
  logic [3:0] count, left, waited;

  assign left  = count - 4'(valid_out && ready_out);
  assign moved = valid_out && ready_out ? queue >> 2 : queue;

  always_ff @(posedge clk) begin
    started <= 1;
    count   <= rst_n ? left + 4'(valid_in && ready_in) : 0;
    waited  <= rst_n && count != 0 && !valid_out ? waited + 1 : 0;
    queue   <= moved;
    queue[2*left+:2] <= payload_in;
  end

  always_comb begin
    if (!started) assume (!rst_n);
    if (started) begin
      assert (count <= CAPACITY);
      assert (waited <= LATENCY);
      if (valid_out) assert (count != 0 && payload_out == queue[1:0]);
      if (count == 0) assert (ready_in);
    end
  end

endmodule
