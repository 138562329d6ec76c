// npu_soc keeps the handshake's rules on AW, W and AR, whatever the memory, the driver and the NPU do.
module prove_dma (
    input logic        clk,
    input logic        rst_n,
    input logic        s_axil_awvalid, s_axil_wvalid, s_axil_bready, s_axil_arvalid, s_axil_rready,
    input logic [11:0] s_axil_awaddr, s_axil_araddr,
    input logic [31:0] s_axil_wdata,
    input logic [ 3:0] s_axil_wstrb,
    input logic        m_axi_awready, m_axi_wready, m_axi_bvalid, m_axi_arready, m_axi_rvalid,
    input logic        m_axi_bid, m_axi_rid, m_axi_rlast,
    input logic [ 1:0] m_axi_bresp, m_axi_rresp,
    input logic [63:0] m_axi_rdata
);

  logic irq_o, s_axil_awready, s_axil_wready, s_axil_bvalid, s_axil_arready, s_axil_rvalid;
  logic m_axi_awvalid, m_axi_wvalid, m_axi_arvalid, m_axi_bready, m_axi_rready;
  logic m_axi_awid, m_axi_arid, m_axi_wlast;
  logic [1:0] s_axil_bresp, s_axil_rresp, m_axi_awburst, m_axi_arburst;
  logic [2:0] m_axi_awsize, m_axi_arsize, m_axi_awprot, m_axi_arprot;
  logic [3:0] m_axi_awcache, m_axi_arcache;
  logic [7:0] m_axi_awlen, m_axi_arlen, m_axi_wstrb;
  logic [31:0] s_axil_rdata;
  logic [63:0] m_axi_awaddr, m_axi_araddr, m_axi_wdata;

  npu_soc dut (.clk_i(clk), .rst_ni(rst_n), .*);

  logic was_in_reset = 1'b0;
  logic [2:0] valid, ready, waited = '0;
  logic [2:0][84:0] payload, offered;

  assign valid = {m_axi_awvalid, m_axi_wvalid, m_axi_arvalid};
  assign ready = {m_axi_awready, m_axi_wready, m_axi_arready};
  assign payload = {
    {m_axi_awid, m_axi_awaddr, m_axi_awlen, m_axi_awsize, m_axi_awburst, m_axi_awcache, m_axi_awprot},
    85'({m_axi_wdata, m_axi_wstrb, m_axi_wlast}),
    {m_axi_arid, m_axi_araddr, m_axi_arlen, m_axi_arsize, m_axi_arburst, m_axi_arcache, m_axi_arprot}
  };

  always_ff @(posedge clk) begin
    was_in_reset <= !rst_n;
    waited <= rst_n ? valid & ~ready : '0;
    offered <= payload;
  end

  always_comb begin
    if (was_in_reset) assert (valid == '0);
    for (int n = 0; n < 3; n++) if (waited[n]) assert (valid[n] && payload[n] == offered[n]);
  end

endmodule
