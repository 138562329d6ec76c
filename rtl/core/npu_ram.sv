// A memory with one write port and one read port. Read data comes a cycle later and then holds.
// A word is written in SLICES equal parts, each with its own enable.
module npu_ram #(
    parameter int WORDS  = 256,
    parameter int WIDTH  = 8,
    parameter int SLICES = 1
) (
    input  logic                     clk_i,
    input  logic [       SLICES-1:0] write_i,
    input  logic [$clog2(WORDS)-1:0] write_address_i,
    input  logic [        WIDTH-1:0] write_data_i,
    input  logic                     read_i,
    input  logic [$clog2(WORDS)-1:0] read_address_i,
    output logic [        WIDTH-1:0] read_data_o
);

  localparam int SLICE = WIDTH / SLICES;

  logic [WIDTH-1:0] words_q[WORDS];

  always_ff @(posedge clk_i) begin
    if (read_i) read_data_o <= words_q[read_address_i];
    if (write_i != '0) begin
      for (int n = 0; n < SLICES; n++) begin
        if (write_i[n]) words_q[write_address_i][n*SLICE+:SLICE] <= write_data_i[n*SLICE+:SLICE];
      end
    end
  end

endmodule
