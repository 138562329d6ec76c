// Adds tuser to each lane. Beats with an odd tid wait longer, so that the others overtake them.
module reorder (
    input  logic        aclk,
    input  logic        aresetn,
    input  logic        s_tvalid,
    output logic        s_tready,
    input  logic [31:0] s_tdata,
    input  logic [ 3:0] s_tkeep,
    input  logic [ 3:0] s_tstrb,
    input  logic [ 1:0] s_tid,
    input  logic [ 1:0] s_tdest,
    input  logic [ 3:0] s_tuser,
    input  logic        s_tlast,
    output logic        m_tvalid,
    input  logic        m_tready,
    output logic [31:0] m_tdata,
    output logic [ 3:0] m_tkeep,
    output logic [ 3:0] m_tstrb,
    output logic [ 1:0] m_tid,
    output logic [ 1:0] m_tdest,
    output logic        m_tlast
);

  wire [15:0] low = s_tdata[15:0] + 16'(s_tuser);
  wire [15:0] high = s_tkeep[2] ? s_tdata[31:16] + 16'(s_tuser) : 'x;
  wire [44:0] beat = {s_tlast, s_tdest, s_tid, s_tstrb, s_tkeep, high, low};
  logic [44:0] parked, out;
  logic [2:0] waiting;

  wire room = !m_tvalid || m_tready;
  wire unpark = room && waiting == 1;
  assign s_tready = s_tid[0] ? waiting == 0 : room && !unpark;
  assign {m_tlast, m_tdest, m_tid, m_tstrb, m_tkeep, m_tdata} = out;

  always @(posedge aclk) begin
    if (waiting > 1 || unpark) waiting <= waiting - 1;
    if (room) {m_tvalid, out} <= unpark ? {1'b1, parked} : {s_tvalid && !s_tid[0], beat};
    if (s_tvalid && s_tready && s_tid[0]) {waiting, parked} <= {3'd6, beat};
    if (!aresetn) {m_tvalid, waiting} <= 0;
  end

endmodule
