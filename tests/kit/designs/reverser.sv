// Gives each packet back in reverse, plus an offset. It keeps the packet in an outside SRAM.
module reverser (
    input  logic       clk_i,
    input  logic       rst_ni,
    input  logic [7:0] offset,
    input  logic       s_axis_tvalid,
    output logic       s_axis_tready,
    input  logic [7:0] s_axis_tdata,
    input  logic       s_axis_tlast,
    output logic       m_axis_tvalid,
    input  logic       m_axis_tready,
    output logic [7:0] m_axis_tdata,
    output logic       m_axis_tlast,
    output logic       ram_cen,
    output logic       ram_we,
    output logic [5:0] ram_addr,
    output logic [7:0] ram_d,
    input  logic [7:0] ram_q
);
  logic [5:0] count;
  logic reading;

  assign s_axis_tready = !reading && !m_axis_tvalid;
  assign ram_we = s_axis_tvalid && s_axis_tready;
  assign ram_cen = !(ram_we || reading);
  assign {ram_addr, ram_d} = {count, s_axis_tdata};
  assign {m_axis_tdata, m_axis_tlast} = {ram_q + offset, count == 0};

  always_ff @(posedge clk_i) begin
    reading <= ram_we && s_axis_tlast;
    if (ram_we && !s_axis_tlast) count <= count + 1'b1;
    if (reading) m_axis_tvalid <= 1;
    if (m_axis_tvalid && m_axis_tready) begin
      m_axis_tvalid <= 0;
      if (count != 0) {reading, count} <= {1'b1, count - 1'b1};
    end
    if (!rst_ni) {count, reading, m_axis_tvalid} <= '0;
  end
endmodule
