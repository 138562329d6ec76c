// The registers of register_block.rdl behind AXI4-Lite. `fault` plants one bug, and any start is
// an error unless `armed` is high.
module register_block (
    input  logic        clk, rst_n, armed,
    input  logic [ 4:0] fault,
    output logic        irq,
    input  logic        s_awvalid, s_wvalid, s_bready, s_arvalid, s_rready,
    output logic        s_awready, s_wready, s_bvalid, s_arready, s_rvalid,
    input  logic [ 7:0] s_awaddr, s_araddr,
    input  logic [31:0] s_wdata,
    input  logic [ 3:0] s_wstrb,
    output logic [ 1:0] s_bresp, s_rresp,
    output logic [31:0] s_rdata
);
  localparam int WrongReset = 1, NoReset = 2, StuckBit = 3, ShortedBits = 4, Alias = 5;
  localparam int WritableConstant = 6, WritableStatus = 7, ClearSets = 8, NeverClears = 9;
  localparam int ZeroClears = 10, SetIsPlain = 11, NoStrobes = 12, WriteRefused = 13;
  localparam int ReadRefused = 14, PulseReads = 15, ReadKeeps = 16, RefusedWriteLands = 17;
  localparam int ZeroClearsDone = 18, StaysOnceDone = 19, ReadClearsDone = 20;

  logic irq_enable, done, fresh, busy;
  logic [1:0] mode;
  logic [3:0] boots, left;
  logic [7:0] flags;
  logic [11:0] gain0, gain1;
  logic [11:0] gain2 = 1;
  logic [15:0] version;
  logic [31:0] low, high, length, lanes, ones;

  function automatic logic [31:0] merged(input logic [31:0] old);
    return old & ~lanes | ones;
  endfunction

  wire writes = s_awvalid && s_wvalid && !s_bvalid;
  wire reads = s_arvalid && !s_rvalid;
  wire starts = writes && (s_awaddr == 'h00 && (ones & 'b1101) != 0 || s_awaddr == 'h14
                           || s_awaddr == 'h30) || reads && s_araddr == 'h1c;
  assign {s_awready, s_wready, s_arready} = {writes, writes, reads};
  assign lanes = fault == NoStrobes ? '1
      : {{8{s_wstrb[3]}}, {8{s_wstrb[2]}}, {8{s_wstrb[1]}}, {8{s_wstrb[0]}}};
  assign ones = s_wdata & lanes;
  assign irq = done && irq_enable;

  always @(posedge clk) begin
    if (s_bready) s_bvalid <= 0;
    if (s_rready) s_rvalid <= 0;
    if (writes) begin
      s_bvalid <= 1;
      s_bresp <= s_awaddr == 'h10 || fault == WriteRefused && s_awaddr == 'h2c ? 2 : 0;
      case (s_awaddr)
        'h00: if (lanes[0]) {mode, irq_enable} <= {ones[5:4], ones[1]};
        'h04: if (lanes[0]) begin
          if (ones[1] || fault == ZeroClearsDone) done <= 0;
          if (fault == ClearSets) done <= ones[1];
          if (ones[2] && fault != NeverClears && !(fault == StaysOnceDone && done)
              || fault == ZeroClears) fresh <= 0;
          if (fault == WritableStatus) busy <= ones[0];
        end
        'h08: low <= merged(low) | (fault == ShortedBits ? ones << 1 & 'h200 : 0);
        'h0c: high <= merged(high) & ~(fault == StuckBit ? 32'h0040_0000 : 0);
        'h10: begin
          if (fault == WritableConstant) version <= 16'(ones);
          if (fault == RefusedWriteLands) flags <= ones[7:0];
        end
        'h18: flags <= fault == SetIsPlain ? 8'(merged(32'(flags))) : flags | ones[7:0];
        'h20: gain0 <= 12'(merged(32'(gain0)));
        'h24: gain1 <= 12'(merged(32'(gain1)));
        'h28: gain2 <= 12'(merged(32'(gain2)));
        'h2c: length <= merged(length);
        default: ;
      endcase
      if (fault == Alias && s_awaddr == 'h2c) gain1 <= 12'(merged(32'(gain1)));
    end
    if (reads) begin
      s_rvalid <= 1;
      s_rresp <= fault == ReadRefused && s_araddr == 'h18 ? 3 : 0;
      case (s_araddr)
        'h00: s_rdata <= 32'({mode, 2'b0, irq_enable, fault == PulseReads});
        'h04: s_rdata <= 32'({fresh, done, busy});
        'h08: s_rdata <= low;
        'h0c: s_rdata <= high;
        'h10: s_rdata <= 32'(version);
        'h18: s_rdata <= 32'(flags);
        'h20: s_rdata <= 32'(gain0);
        'h24: s_rdata <= 32'(gain1);
        'h28: s_rdata <= 32'(gain2);
        'h2c: s_rdata <= length;
        'h34: s_rdata <= 32'(boots);
        default: s_rdata <= 0;
      endcase
      if (s_araddr == 'h04 && fault == ReadClearsDone) done <= 0;
      if (s_araddr == 'h34 && fault != ReadKeeps) boots <= 0;
    end
    if (left != 0) left <= left - 1;
    if (left == 1) {busy, done} <= 2'b01;
    if (starts) {busy, left} <= '1;
    if (rst_n && starts && !armed) $error("started by accident");
    if (!rst_n) begin
      {s_bvalid, s_rvalid, irq_enable, done, busy, left, flags, low, high} <= 0;
      {fresh, boots, version, gain0, gain1} <= {1'b1, 4'd5, 16'h0102, 12'd1, 12'd1};
      mode <= fault == WrongReset ? 1 : 2;
      if (fault != NoReset) gain2 <= 1;
    end
  end
endmodule
