// Queues result words and writes them in AXI4 bursts. A burst starts once all its words are
// queued, and its address and data go out side by side, so that neither waits for the other.
module conv_writer
  import conv_pkg::*;
(
    input logic clk,
    input logic rst_n,

    input  logic                 start,
    input  word_address_t        first,
    input  logic          [27:0] words,
    output logic                 idle,   // every word has been written, and answered

    input  logic        push,
    input  logic [31:0] word,
    output logic        has_room, // also for the words that are already in the pipeline

    output logic [31:0] awaddr,
    output logic [ 7:0] awlen,
    output logic        awvalid,
    input  logic        awready,
    output logic [31:0] wdata,
    output logic        wlast,
    output logic        wvalid,
    input  logic        wready,
    input  logic        bvalid
);

  logic [31:0] queue[32];
  logic [5:0] head, tail;
  word_address_t address;
  logic [27:0] unasked;
  logic [4:0] unsent;
  logic [1:0] unanswered;

  wire [5:0] queued = tail - head;
  wire [8:0] burst = burst_words(address[9:0], unasked, 16);
  wire launch = unasked != 0 && !awvalid && !wvalid && 9'(queued) >= burst && unanswered != 3;

  assign idle = unasked == 0 && unanswered == 0;
  assign has_room = queued < 29;
  assign wdata = queue[head[4:0]];
  assign wlast = unsent == 1;
  assign wvalid = unsent != 0;

  always_ff @(posedge clk) begin
    if (push) begin
      queue[tail[4:0]] <= word;
      tail <= tail + 1;
    end
    if (wvalid && wready) begin
      head   <= head + 1;
      unsent <= unsent - 1;
    end
    if (awready) awvalid <= 0;
    if (launch) begin
      {awaddr, awlen, awvalid} <= {address, 2'b00, 8'(burst - 1), 1'b1};
      unsent <= 5'(burst);
      address <= address + 30'(burst);
      unasked <= unasked - 28'(burst);
    end
    unanswered <= unanswered + 2'(launch) - 2'(bvalid);
    if (start) {address, unasked} <= {first, words};
    if (!rst_n) {head, tail, unasked, unsent, unanswered, awvalid} <= 0;
  end

endmodule
