// Gives each lane the number of thresholds that its value reaches, plus an offset.
//
//   0x00 + 4n  THRESHOLD[n], for n from 0 to 6: 12 bits, signed
//   0x1c       OFFSET: 4 bits
module quantizer #(
    parameter int LANES = 2
) (
    input logic aclk,
    input logic aresetn,

    input  logic [ 4:0] s_axi_awaddr,
    input  logic        s_axi_awvalid,
    output logic        s_axi_awready,
    input  logic [31:0] s_axi_wdata,
    input  logic [ 3:0] s_axi_wstrb,
    input  logic        s_axi_wvalid,
    output logic        s_axi_wready,
    output logic [ 1:0] s_axi_bresp,
    output logic        s_axi_bvalid,
    input  logic        s_axi_bready,
    input  logic [ 4:0] s_axi_araddr,
    input  logic        s_axi_arvalid,
    output logic        s_axi_arready,
    output logic [31:0] s_axi_rdata,
    output logic [ 1:0] s_axi_rresp,
    output logic        s_axi_rvalid,
    input  logic        s_axi_rready,

    input  logic [LANES*12-1:0] s_axis_tdata,
    input  logic                s_axis_tlast,
    input  logic                s_axis_tvalid,
    output logic                s_axis_tready,
    output logic [ LANES*4-1:0] m_axis_tdata,
    output logic                m_axis_tlast,
    output logic                m_axis_tvalid,
    input  logic                m_axis_tready
);

  logic [7*12-1:0] thresholds;
  logic [3:0] offset;
  logic [11:0] read_value;

  wire write = s_axi_awvalid && s_axi_wvalid && (!s_axi_bvalid || s_axi_bready);
  wire [8*12-1:0] readable = {8'd0, offset, thresholds};
  wire unused = &{s_axi_awaddr[1:0], s_axi_araddr[1:0], s_axi_wdata[31:12], s_axi_wstrb[3:2]};

  assign {s_axi_awready, s_axi_wready} = {2{write}};
  assign {s_axi_bresp, s_axi_rresp} = 0;
  assign s_axi_arready = !s_axi_rvalid || s_axi_rready;
  assign s_axi_rdata = 32'(read_value);
  assign s_axis_tready = !m_axis_tvalid || m_axis_tready;

  function automatic logic [3:0] level(input logic signed [11:0] value);
    level = offset;
    for (int n = 0; n < 7; n++) level += 4'(value >= $signed(thresholds[n*12+:12]));
  endfunction

  always_ff @(posedge aclk) begin
    for (int n = 0; n < 7; n++) begin
      if (write && s_axi_awaddr[4:2] == 3'(n)) begin
        if (s_axi_wstrb[0]) thresholds[n*12+:8] <= s_axi_wdata[7:0];
        if (s_axi_wstrb[1]) thresholds[n*12+8+:4] <= s_axi_wdata[11:8];
      end
    end
    if (write && s_axi_awaddr[4:2] == 7 && s_axi_wstrb[0]) offset <= s_axi_wdata[3:0];
    s_axi_bvalid <= write || s_axi_bvalid && !s_axi_bready;

    if (s_axi_arready) begin
      s_axi_rvalid <= s_axi_arvalid;
      for (int n = 0; n < 8; n++) if (s_axi_araddr[4:2] == 3'(n)) read_value <= readable[n*12+:12];
    end

    if (s_axis_tready) begin
      m_axis_tvalid <= s_axis_tvalid;
      m_axis_tlast  <= s_axis_tlast;
      for (int i = 0; i < LANES; i++) m_axis_tdata[i*4+:4] <= level(s_axis_tdata[i*12+:12]);
    end

    if (!aresetn) {thresholds, offset, s_axi_bvalid, s_axi_rvalid, m_axis_tvalid} <= 0;
  end

endmodule
