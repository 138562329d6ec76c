// A base-2 softmax of four logits, in 256ths up to 255. It drops powers below 1/256, and its
// division rounds down. A pulse on `go` starts it, and `finished` pulses 8 cycles later.
// `logits` must stay until then.
module softmax2 (
    input  logic            clock,
    input  logic            reset,
    input  logic            go,
    input  logic [3:0][4:0] logits,
    output logic            finished,
    output logic [3:0][7:0] shares
);

  function automatic logic signed [4:0] larger(input logic signed [4:0] a, b);
    return a > b ? a : b;
  endfunction

  wire [4:0] top = larger(larger(logits[0], logits[1]), larger(logits[2], logits[3]));
  wire [3:0][8:0] powers;
  wire [10:0] total = 11'(powers[0]) + 11'(powers[1]) + 11'(powers[2]) + 11'(powers[3]);
  logic [2:0] count;

  always_ff @(posedge clock) begin
    if (go || count != 0) count <= count + 1;
    finished <= count == 7;
    if (reset) {count, finished} <= 0;
  end

  // Long division, a bit a cycle
  for (genvar i = 0; i < 4; i++) begin : gen_divider
    logic [9:0] rest;
    wire [4:0] distance = top - logits[i];
    wire [10:0] doubled = {go ? 10'(powers[i]) : rest, 1'b0};
    wire goes = doubled >= total;

    assign powers[i] = 9'd256 >> distance;

    always_ff @(posedge clock) begin
      rest <= 10'(goes ? doubled - total : doubled);
      shares[i] <= {shares[i][6:0], goes};
    end
  end

endmodule
