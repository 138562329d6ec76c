// Sums each packet into a FIFO. Each value of `bug` but 0 plants one that plain stimulus misses.
module summer (
    input  logic        clk,
    input  logic        rst_n,
    input  logic [ 3:0] bug,
    input  logic        s_tvalid,
    output logic        s_tready,
    input  logic [ 7:0] s_tdata,
    input  logic        s_tlast,
    output logic        m_tvalid,
    input  logic        m_tready,
    output logic [23:0] m_tdata
);

  logic [23:0] sums[1024], sum = 0, next;
  logic [10:0] written, read, level;
  logic [16:0] idle, stalled;
  logic rested, was_empty;

  wire take = s_tvalid && s_tready, give = m_tvalid && m_tready;
  assign level = written - read;
  assign next = bug == 5 ? 24'(19'(sum + 24'(s_tdata))) : sum + 24'(s_tdata);
  assign s_tready = level < (bug == 4 ? 1025 : 1024) && (bug != 7 || rested);
  assign m_tvalid = level != 0 && (bug != 8 || !was_empty);
  assign m_tdata = sums[read[9:0]];

  always @(posedge clk) begin
    rested <= !take;
    was_empty <= level == 0;
    idle <= s_tvalid ? 0 : idle + 1;
    stalled <= m_tvalid && !m_tready ? stalled + 1 : 0;
    if (take) sum <= s_tlast ? 0 : next;
    if (take && s_tlast) begin
      sums[written[9:0]] <= next;
      written <= written + 1;
    end
    if (give || (bug == 3 && stalled == 4095)) read <= read + 1;
    if ((bug == 1 && idle == 4095) || (bug == 2 && idle == 65535)) sum <= 0;
    if (!rst_n) begin
      {written, read, idle, stalled, rested} <= 0;
      // This one forgets its sum only if it is reset while a result waits.
      if (bug != 6 || !m_tvalid) sum <= 0;
    end
  end

endmodule
