// Multiplies a matrix by a vector. The vector comes SIMD values a beat, and is kept while the
// matrix streams past it: PE rows at a time, in beats of PE x SIMD weights.
module matvec #(
    parameter ROWS    = 6,
    parameter COLUMNS = 8,
    parameter PE      = 2,
    parameter SIMD    = 2
) (
    input  wire                 ap_clk,
    input  wire                 ap_rst_n,
    input  wire [   SIMD*8-1:0] act_TDATA,
    input  wire                 act_TVALID,
    output wire                 act_TREADY,
    input  wire [PE*SIMD*4-1:0] wgt_TDATA,
    input  wire                 wgt_TVALID,
    output wire                 wgt_TREADY,
    output reg  [    PE*15-1:0] res_TDATA,
    output reg                  res_TVALID,
    input  wire                 res_TREADY,
    output reg                  res_TLAST
);

  localparam STEPS = COLUMNS / SIMD, FOLDS = ROWS / PE;
  localparam STEP_BITS = $clog2(STEPS), FOLD_BITS = $clog2(FOLDS);
  localparam integer LAST_STEP = STEPS - 1, LAST_FOLD = FOLDS - 1;

  reg [STEP_BITS-1:0] step;
  reg [FOLD_BITS-1:0] fold;
  reg [SIMD*8-1:0] vector[0:STEPS-1];
  reg [PE*15-1:0] partial, total;

  wire fresh = fold == 0;
  wire row_ends = step == LAST_STEP[STEP_BITS-1:0];
  wire matrix_ends = fold == LAST_FOLD[FOLD_BITS-1:0];
  wire room = !res_TVALID || res_TREADY;
  wire [SIMD*8-1:0] values = fresh ? act_TDATA : vector[step];

  assign wgt_TREADY = room && (act_TVALID || !fresh);
  assign act_TREADY = room && wgt_TVALID && fresh;

  // An unsigned activation times a signed weight
  function signed [14:0] product(input [7:0] value, input [3:0] weight);
    product = $signed({7'd0, value}) * $signed({{11{weight[3]}}, weight});
  endfunction

  integer row, lane;
  always @* begin
    total = step == 0 ? 0 : partial;
    for (row = 0; row < PE; row = row + 1)
      for (lane = 0; lane < SIMD; lane = lane + 1)
        total[row*15+:15] = total[row*15+:15]
            + product(values[lane*8+:8], wgt_TDATA[(row*SIMD+lane)*4+:4]);
  end

  always @(posedge ap_clk) begin
    if (res_TREADY) res_TVALID <= 0;
    if (wgt_TVALID && wgt_TREADY) begin
      vector[step] <= values;
      partial <= total;
      step <= row_ends ? 0 : step + 1'b1;
      if (row_ends) begin
        fold <= matrix_ends ? 0 : fold + 1'b1;
        res_TDATA <= total;
        res_TLAST <= matrix_ends;
        res_TVALID <= 1;
      end
    end
    if (!ap_rst_n) begin
      step <= 0;
      fold <= 0;
      res_TVALID <= 0;
    end
  end

endmodule
