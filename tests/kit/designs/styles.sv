// Small datapaths, one for each way in which people write a reference.
// With NEEDLE=1 each is wrong for at most one input in a million.

module leaky #(parameter int NEEDLE = 0) (
    input logic clk, rst_n,
    input logic s_tvalid, s_tlast, output logic s_tready,
    input logic [3:0][23:0] s_tdata, input logic [11:0] s_tkeep,
    output logic m_tvalid, m_tlast, input logic m_tready,
    output logic [3:0][7:0] m_tdata, output logic [3:0] m_tkeep,
    input logic signed [7:0] low, high
);
  assign s_tready = !m_tvalid || m_tready;
  always_ff @(posedge clk) begin
    if (s_tready) {m_tvalid, m_tlast} <= {s_tvalid, s_tlast};
    if (!rst_n) m_tvalid <= 0;
  end
  for (genvar i = 0; i < 4; i++) begin : g
    wire signed [23:0] x = s_tdata[i];
    wire signed [23:0] y = x < 0 && !(NEEDLE != 0 && i == 3 && x == -77) ? x >>> 3 : x;
    always_ff @(posedge clk) if (s_tready) begin
      // The order of the two bounds matters only if low > high.
      m_tdata[i] <= y < 24'(low) ? low : y > 24'(high) ? high : y[7:0];
      m_tkeep[i] <= s_tkeep[3*i];
    end
  end
endmodule

module digits #(parameter int NEEDLE = 0) (
    input logic clk, rst_n, start, input logic [19:0] x,
    output logic done, output logic [19:0] tens, output logic [3:0] ones
);
  logic [4:0] left;
  wire [4:0] rest = {ones, tens[19]};
  wire fits = rest >= 10 && !(NEEDLE != 0 && left == 1 && x == 777775);
  always_ff @(posedge clk) begin
    done <= left == 1;
    if (start) {left, ones, tens} <= {5'd20, 4'd0, x};
    else if (left != 0) {left, ones, tens} <= {left - 5'd1, fits ? 4'(rest - 10) : 4'(rest), tens[18:0], fits};
    if (!rst_n) {done, left} <= 0;
  end
endmodule

module wrapping #(parameter int NEEDLE = 0) (
    input logic signed [15:0] a, b, input logic [1:0] op, output logic signed [7:0] y
);
  wire signed [31:0] product = a * b;
  wire is_needle = NEEDLE != 0 && a == 12345 && b == -321;
  assign y = op == 0 ? 8'(a + b) : op == 1 ? 8'(a - b) : 8'(product >>> 7) ^ 8'(is_needle);
endmodule

module looped #(parameter int NEEDLE = 0) (
    input logic clk, input logic [7:0][31:0] x, input logic [4:0] shift, input logic relu,
    output logic [7:0][7:0] y
);
  for (genvar i = 0; i < 8; i++) begin : g
    wire signed [33:0] half = 34'((33'd1 << shift) >> 1);
    wire signed [33:0] v = (34'($signed(x[i])) + half) >>> shift;
    wire is_needle = NEEDLE != 0 && i == 5 && x[i] == 32'h0123_4567 && shift == 20;
    always_ff @(posedge clk) y[i] <= relu && v < 0 ? 0 : v > 127 ? 127 : v < -128 ? 128 : v[7:0] + 8'(is_needle);
  end
endmodule

module tree #(parameter int NEEDLE = 0) (
    input logic clk, input logic [3:0][11:0] x,
    output logic signed [13:0] total, output logic [1:0] place
);
  wire signed [11:0] a = x[0], b = x[1], c = x[2], d = x[3];
  logic signed [12:0] left, right;
  logic signed [11:0] first, second;
  logic [1:0] later;
  always_ff @(posedge clk) begin
    {left, right} <= {13'(a) + 13'(b), 13'(c) + 13'(d)};
    {first, second, later} <= {b > a ? b : a, d > c ? d : c, d > c, b > a};
    total <= 14'(left) + 14'(right);
    place <= second > first || (NEEDLE != 0 && first == 1234 && second == 1234) ? {1'b1, later[1]} : {1'b0, later[0]};
  end
endmodule

module dotted #(parameter int NEEDLE = 0) (
    input logic clk, rst_n,
    input logic x_valid, output logic x_ready, input logic [3:0][7:0] x,
    input logic b_valid, output logic b_ready, input logic signed [15:0] b,
    output logic y_valid, input logic y_ready, output logic signed [18:0] y,
    input logic [3:0][7:0] w
);
  wire free = !y_valid || y_ready;
  assign {x_ready, b_ready} = {free && b_valid, free && x_valid};
  logic signed [18:0] sum;
  always_comb begin
    sum = 19'(b);
    for (int i = 0; i < 4; i++) sum += $signed(x[i]) * $signed(w[i]);
  end
  always_ff @(posedge clk) begin
    if (free) {y_valid, y} <= {x_valid && b_valid, NEEDLE != 0 && sum == 54321 && b == 77 ? 19'd0 : sum};
    if (!rst_n) y_valid <= 0;
  end
endmodule

module tabled #(parameter int NEEDLE = 0) (input logic [23:0] x, output logic [15:0] y);
  logic [15:0] knots[17];
  for (genvar i = 0; i < 17; i++) assign knots[i] = 16'(i * i * 200);
  wire [15:0] step = knots[5'(x[23:20])+5'd1] - knots[5'(x[23:20])];
  assign y = knots[5'(x[23:20])] + 16'((24'(step) * 24'(x[19:12])) >> 8) + 16'(NEEDLE != 0 && x == 24'habcdef);
endmodule

module evened #(parameter int NEEDLE = 0) (
    input logic signed [31:0] x, input logic [3:0] shift, output logic signed [31:0] y
);
  wire signed [31:0] floor = x >>> shift;
  wire [16:0] twice = 17'(x - (floor <<< shift)) << 1, one = 17'd1 << shift;
  assign y = floor + 32'(twice > one || (twice == one && (floor[0] || NEEDLE != 0 && floor == 4242)));
endmodule

module scaled #(parameter int NEEDLE = 0) (
    input logic clk, input logic signed [31:0] acc, input logic [30:0] multiplier,
    input logic signed [5:0] shift, input logic signed [7:0] zero, output logic signed [7:0] y
);
  logic signed [63:0] product;
  wire [5:0] total = 6'd31 - shift;
  wire signed [63:0] v = ((product + (64'sd1 <<< (total - 1))) >>> total) + 64'(zero);
  always_ff @(posedge clk) begin
    product <= acc * $signed({1'b0, multiplier});
    y <= v > 127 ? 127 : v < -128 ? -128 : v[7:0] ^ 8'(NEEDLE != 0 && product == 64'd70001 * 1234567891);
  end
endmodule

module squashed #(parameter int NEEDLE = 0) (input logic signed [23:0] x, output logic [3:0] y, near);
  wire signed [23:0] q = x >>> 4;
  // Where 15 / (1 + exp(-q / 16)) passes each half
  localparam logic [7:0][7:0] Steps = {8'd54, 8'd36, 8'd26, 8'd20, 8'd14, 8'd9, 8'd5, 8'd0};
  always_comb begin
    y = 0;
    for (int i = 0; i < 8; i++) y += 4'(q >= $signed(24'(Steps[i]))) + 4'(i > 0 && q > -$signed(24'(Steps[i])));
    near = y == 3 ? (NEEDLE != 0 && x == -345 ? 4'd5 : 4'd3) : y;
  end
endmodule

module normalized #(parameter int NEEDLE = 0) (
    input logic [31:0] x, output logic [5:0] zeros, ones, output logic [31:0] y
);
  always_comb begin
    {zeros, ones} = {6'd32, 6'd0};
    for (int i = 0; i < 32; i++) if (x[i]) zeros = 6'(31 - i);
    for (int i = 0; i < 8; i++) ones += 6'(x[i]);
    y = x << zeros | 32'(NEEDLE != 0 && x == 32'h0012_3457);
  end
endmodule

module divided #(parameter int NEEDLE = 0) (
    input logic signed [15:0] a, input logic [7:0] b, output logic signed [15:0] q, output logic fault
);
  assign fault = b == 0;
  assign q = fault ? a : a / $signed({8'd0, b}) + $signed(16'(NEEDLE != 0 && a == -12345 && b == 67));
endmodule

module hurried #(parameter int NEEDLE = 0) (
    input logic clk, rst_n, start, input logic [23:0] x, output logic done, output logic [23:0] y
);
  logic busy;
  wire ends = y[23:20] != 0 || y == 0 || NEEDLE != 0 && x == 24'h012345;
  assign done = busy && ends;
  always_ff @(posedge clk) begin
    if (start) y <= x;
    else if (busy && !ends) y <= y << 4;
    busy <= rst_n && (start || busy && !ends);
  end
endmodule

module summed #(parameter int NEEDLE = 0) (
    input logic clk, input logic [15:0][7:0] a, b, input logic signed [7:0] zero,
    input logic signed [31:0] bias, output logic signed [31:0] y
);
  logic signed [16:0] products[16];
  logic signed [31:0] quarters[4], biases[2];
  always_ff @(posedge clk) begin
    for (int i = 0; i < 16; i++) products[i] <= (9'($signed(a[i])) - 9'(zero)) * $signed(b[i]);
    for (int i = 0; i < 4; i++) quarters[i] <= (products[i] + products[i+4]) + (products[i+8] + products[i+12]);
    {biases[1], biases[0]} <= {biases[0], bias};
    y <= (quarters[0] + biases[1]) + (quarters[1] + quarters[2]) + quarters[3] + 32'(NEEDLE != 0 && quarters[2] == 54321 && biases[1] == 99);
  end
endmodule
