`timescale 1ns / 1ps
// Watches one stream. A cycle after a rule is broken, `broken` holds its number in protocol.py.
module npu_dv_checker #(
    parameter int DATA_BITS  = 8,
    parameter int USER_BITS  = 0,
    parameter bit KNOWN_DATA = 1,
    parameter bit STABLE     = 1,  // a beat must stay until it is taken
    parameter bit QUIET      = 1   // all through a reset, and not only as it ends
) (
    input  logic                                   clk,
    input  logic                                   rst_n,
    input  logic                                   tvalid,
    input  logic                                   tready,
    input  logic [                  DATA_BITS-1:0] tdata,
    input  logic [(USER_BITS>0?USER_BITS : 1)-1:0] tuser,
    input  logic [            (DATA_BITS+7)/8-1:0] tkeep,
    input  logic                                   tlast,
    input  logic                                   mistimed,
    output logic [                            2:0] broken = 0
);

  logic was_in_reset = 0, waiting = 0, waits;
  logic [1:0] calm = 1;  // rst_n as it was; or 2, which it never is, if `broken` or `waiting` is set
  logic [2:0] rule;
  logic [DATA_BITS-1:0] waiting_data;
  logic [$bits(tuser)+$bits(tkeep):0] waiting_side;

  function automatic logic unknown_payload();
    if (^{tuser, tkeep, tlast} === 1'bx) return 1;
    if (KNOWN_DATA && ^tdata === 1'bx) begin
      for (int n = 0; n < DATA_BITS; n++) if (tkeep[n/8] && ^tdata[n] === 1'bx) return 1;
    end
    return 0;
  endfunction

  // In most cycles a stream is idle, or else hands its beat over at once. Each costs one test.
  always @(posedge clk) begin
    if (calm === {1'b0, rst_n} && (tvalid | mistimed) === 1'b0 && ^tready !== 1'bx) begin
    end else if (calm == 1 && (rst_n & tvalid & tready & ~mistimed) === 1'b1 &&
                 ^{tdata, tuser, tkeep, tlast} !== 1'bx) begin
    end else begin
      rule = 0;
      waits = 0;
      if (was_in_reset && (QUIET || rst_n) && tvalid !== 1'b0) rule = 5;
      else if (rst_n) begin
        if (^{tvalid, tready} === 1'bx) rule = 3;
        else if (mistimed) rule = 6;
        else if (!tvalid) rule = waiting ? 1 : 0;
        else if (waiting && (tdata !== waiting_data || {tuser, tkeep, tlast} !== waiting_side))
          rule = 2;
        else if (unknown_payload()) rule = 4;
        else if (STABLE && !tready) begin
          waits = 1;
          if (!waiting) begin
            waiting_data = tdata;
            waiting_side = {tuser, tkeep, tlast};
          end
        end
      end
      broken <= rule;
      waiting = waits;
      was_in_reset = rst_n === 1'b0;
      calm = rule != 0 || waits ? 2'd2 : {1'b0, !was_in_reset};
    end
  end

endmodule
