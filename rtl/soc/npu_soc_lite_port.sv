// An AXI4-Lite subordinate, with no combinational path from the bus back to it. Each access is one
// cycle on the other side, and gets SLVERR unless its address is below ADDRESS_END.
module npu_soc_lite_port
  import npu_soc_pkg::*;
#(
    parameter logic [11:0] ADDRESS_END = 12'h040
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic        s_axil_awvalid,
    output logic        s_axil_awready,
    input  logic [11:0] s_axil_awaddr,
    input  logic        s_axil_wvalid,
    output logic        s_axil_wready,
    output logic        s_axil_bvalid,
    input  logic        s_axil_bready,
    output logic [ 1:0] s_axil_bresp,
    input  logic        s_axil_arvalid,
    output logic        s_axil_arready,
    input  logic [11:0] s_axil_araddr,
    output logic        s_axil_rvalid,
    input  logic        s_axil_rready,
    output logic [31:0] s_axil_rdata,
    output logic [ 1:0] s_axil_rresp,

    output logic        write_o,
    input  logic [31:0] read_data_i
);

  assign s_axil_awready = write_o;
  assign s_axil_wready  = write_o;
  assign s_axil_arready = !s_axil_rvalid;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      write_o <= 1'b0;
      s_axil_bvalid <= 1'b0;
      s_axil_rvalid <= 1'b0;
    end else begin
      write_o <= s_axil_awvalid && s_axil_wvalid && !write_o && !s_axil_bvalid;
      s_axil_bvalid <= s_axil_bvalid ? !s_axil_bready : write_o;
      s_axil_rvalid <= s_axil_rvalid ? !s_axil_rready : s_axil_arvalid;
    end
  end

  always_ff @(posedge clk_i) begin
    if (write_o) s_axil_bresp <= s_axil_awaddr < ADDRESS_END ? AXI_OKAY : AXI_SLVERR;
    if (s_axil_arvalid && s_axil_arready) begin
      s_axil_rresp <= s_axil_araddr < ADDRESS_END ? AXI_OKAY : AXI_SLVERR;
      s_axil_rdata <= read_data_i;
    end
  end

endmodule
