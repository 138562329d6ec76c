// Copies 64-bit words over AXI4, in bursts of up to 16 that stop at each 4 KiB boundary.
// `done` is one pulse, after the last write's response.
module small_dma (
    input  logic        clk, rst_n,
    input  logic        start,
    input  logic [31:0] source, target,
    input  logic [19:0] words,
    output logic        done,

    output logic        m_axi_arvalid, m_axi_rready, m_axi_awvalid, m_axi_wvalid, m_axi_bready,
    input  logic        m_axi_arready, m_axi_rvalid, m_axi_awready, m_axi_wready, m_axi_bvalid,
    output logic [31:0] m_axi_araddr, m_axi_awaddr,
    output logic [ 7:0] m_axi_arlen, m_axi_awlen,
    output logic [ 2:0] m_axi_arsize, m_axi_awsize,
    output logic [ 1:0] m_axi_arburst, m_axi_awburst,
    output logic        m_axi_arid, m_axi_awid,
    input  logic        m_axi_rid, m_axi_bid,
    input  logic [63:0] m_axi_rdata,
    input  logic        m_axi_rlast,
    input  logic [ 1:0] m_axi_rresp, m_axi_bresp,
    output logic [63:0] m_axi_wdata,
    output logic [ 7:0] m_axi_wstrb,
    output logic        m_axi_wlast
);
  // Each burst ends at a multiple of 128 bytes, or with the copy.
  function automatic logic [19:0] beats(input logic [3:0] word, input logic [19:0] left);
    return left < 20'd16 - 20'(word) ? left : 20'd16 - 20'(word);
  endfunction

  logic [19:0] to_read, to_address, to_write, unanswered, read_beats, write_beats;
  logic [ 3:0] write_word;
  logic [ 5:0] head, tail;
  logic [63:0] queue[32];
  logic        busy;

  assign read_beats = beats(m_axi_araddr[6:3], to_read);
  assign write_beats = beats(m_axi_awaddr[6:3], to_address);
  assign {m_axi_arvalid, m_axi_arlen} = {to_read != 0, 8'(read_beats - 1)};
  assign {m_axi_awvalid, m_axi_awlen} = {to_address != 0, 8'(write_beats - 1)};
  assign {m_axi_arid, m_axi_arsize, m_axi_arburst} = {1'b0, 3'd3, 2'd1};
  assign {m_axi_awid, m_axi_awsize, m_axi_awburst} = {1'b0, 3'd3, 2'd1};
  assign m_axi_rready = tail - head != 6'd32;
  assign {m_axi_wvalid, m_axi_wdata, m_axi_wstrb} = {head != tail, queue[head[4:0]], 8'hff};
  assign m_axi_wlast = &write_word || to_write == 1;
  assign m_axi_bready = 1'b1;
  assign done = busy && to_address == 0 && unanswered == 0;

  always_ff @(posedge clk) begin
    if (m_axi_arvalid && m_axi_arready) begin
      m_axi_araddr <= m_axi_araddr + 32'({read_beats, 3'b0});
      to_read <= to_read - read_beats;
    end
    if (m_axi_awvalid && m_axi_awready) begin
      m_axi_awaddr <= m_axi_awaddr + 32'({write_beats, 3'b0});
      to_address <= to_address - write_beats;
    end
    if (m_axi_rvalid && m_axi_rready) begin
      queue[tail[4:0]] <= m_axi_rdata;
      tail <= tail + 1;
    end
    if (m_axi_wvalid && m_axi_wready) begin
      head <= head + 1;
      write_word <= write_word + 1;
      to_write <= to_write - 1;
    end
    unanswered <= unanswered + 20'(m_axi_awvalid && m_axi_awready) - 20'(m_axi_bvalid);
    if (done) busy <= 1'b0;
    if (start) begin
      {busy, m_axi_araddr, m_axi_awaddr, write_word} <= {1'b1, source, target, target[6:3]};
      {to_read, to_address, to_write} <= {3{words}};
    end
    if (!rst_n) {busy, to_read, to_address, unanswered, head, tail} <= '0;
  end
endmodule
