// A table from a file, a real gain, and an offset and a mask in APB registers.
module mapper #(
    parameter      TABLE = "",
    parameter real GAIN  = 1.0,
    parameter      MODE  = "plain"
) (
    input  logic        pclk,
    input  logic        presetn,
    input  logic        psel,
    input  logic        penable,
    input  logic        pwrite,
    input  logic [ 3:0] paddr,
    input  logic [15:0] pwdata,
    input  logic [ 1:0] pstrb,
    output logic [15:0] prdata,
    output logic        pready,
    output logic        pslverr,
    input  logic        x_valid,
    input  logic [ 2:0] x,
    output logic        y_valid,
    output logic [23:0] y
);

  localparam int FACTOR = MODE == "twice \"over\"" ? $rtoi(GAIN * 8) : 1;

  logic [7:0] entries[0:7];
  logic [31:0] registers;  // {offset, mask}, in two words
  initial $readmemh(TABLE, entries);

  assign pslverr = 0;
  assign prdata  = registers[paddr[1]*16+:16];

  always @(posedge pclk) begin
    pready <= psel && penable && !pready;
    for (int n = 0; n < 2; n++) begin
      if (psel && pready && pwrite && pstrb[n]) registers[paddr[1]*16+n*8+:8] <= pwdata[n*8+:8];
    end
    y_valid <= x_valid;
    y <= 24'(entries[x] & registers[7:0]) * 24'(FACTOR) + registers[31:8];
    if (!presetn) {pready, y_valid, registers} <= 34'hff;
  end

endmodule
