// Managers that send whatever their input streams bring, and hand on each response.
// `fault` spoils the handshake of the channel `spoilt`, at bit `position` of its payload.
package scripted_pkg;
  localparam int Aw = 0, W = 1, Ar = 2, Obi = 3, Sram = 4, B = 5, R = 6;
  localparam int Drops = 1, Changes = 2, UnknownValid = 3, UnknownBit = 4, ValidInReset = 5;
  localparam int WaitsForTheOther = 6, NeverReady = 7, UnknownReady = 8, Late = 9;
endpackage

module spoiler #(parameter int Bits = 1) (
    input  logic            clk, rst_n, open, valid_i, ready_i,
    input  logic [     3:0] fault,
    input  logic [     6:0] position,
    input  logic [Bits-1:0] data_i,
    output logic            valid_o, ready_o,
    output logic [Bits-1:0] data_o
);
  import scripted_pkg::*;
  logic waited = 0;
  wire passes = open && !(fault == Drops && waited);
  wire flip = fault == UnknownBit ? 1'bx : fault == Changes && waited;
  always @(posedge clk) waited <= rst_n && valid_o && !ready_i;
  assign valid_o = !rst_n ? fault == ValidInReset
                 : fault == UnknownValid && valid_i ? 1'bx : valid_i && passes;
  assign ready_o = ready_i && passes;
  assign data_o = data_i ^ Bits'(flip) << position;
endmodule

module scripted (
    input  logic        clk, rst_n,
    input  logic [ 3:0] fault,
    input  logic [ 2:0] spoilt,
    input  logic [ 6:0] position,

    input  logic        aw_valid, w_valid, ar_valid, b_ready, r_ready,
    output logic        aw_ready, w_ready, ar_ready, b_valid, r_valid,
    input  logic [86:0] aw, ar,
    input  logic [36:0] w,
    output logic [ 3:0] b,
    output logic [36:0] r,
    output logic        m_awvalid, m_wvalid, m_arvalid, m_bready, m_rready,
    input  logic        m_awready, m_wready, m_arready, m_bvalid, m_rvalid,
    output logic [63:0] m_awaddr, m_araddr,
    output logic [ 7:0] m_awlen, m_arlen,
    output logic [ 3:0] m_awcache, m_arcache, m_wstrb,
    output logic [ 2:0] m_awsize, m_arsize, m_awprot, m_arprot,
    output logic [ 1:0] m_awid, m_arid, m_awburst, m_arburst,
    output logic        m_awlock, m_arlock, m_wlast,
    output logic [31:0] m_wdata,
    input  logic [31:0] m_rdata,
    input  logic [ 1:0] m_bid, m_rid, m_bresp, m_rresp,
    input  logic        m_rlast,

    // AXI4-Lite, 64 bits wide, which only reads
    input  logic        fetch_valid, fetched_ready, lite_arready, lite_rvalid,
    output logic        fetch_ready, fetched_valid, lite_arvalid, lite_rready,
    input  logic [31:0] fetch,
    output logic [31:0] lite_araddr,
    input  logic [63:0] lite_rdata,
    output logic [63:0] fetched,

    input  logic        request_valid, obi_gnt, obi_rvalid, obi_err,
    output logic        request_ready, reply_valid, obi_req, obi_we,
    input  logic [68:0] request,
    output logic [32:0] reply,
    output logic [31:0] obi_addr, obi_wdata,
    output logic [ 3:0] obi_be,
    input  logic [31:0] obi_rdata,

    // Two SRAM ports, of latencies 1 and 3. An access's top bit chooses the slow one.
    input  logic        access_valid,
    input  logic [47:0] access,
    output logic        word_valid, fast_en, slow_en_n, fast_we, slow_we,
    output logic [31:0] word, fast_wdata, slow_wdata, slow_mask,
    output logic [ 9:0] fast_addr, slow_addr,
    output logic [ 3:0] fast_mask,
    input  logic [31:0] fast_rdata, slow_rdata
);
  import scripted_pkg::*;
  wire [27:0] faults = 28'(fault) << 4 * spoilt;

  // Addresses taken, less bursts of data taken
  int lead = 0;
  always @(posedge clk)
    lead <= rst_n ? lead + int'(m_awvalid && m_awready) - int'(m_wvalid && m_wready && m_wlast) : 0;

  wire aw_open = faults[4*Aw+:4] != WaitsForTheOther || lead < 0;
  wire w_open = faults[4*W+:4] != WaitsForTheOther || lead > 0;
  spoiler #(87) u_aw (
      clk, rst_n, aw_open, aw_valid, m_awready,
      faults[4*Aw+:4], position, aw, m_awvalid, aw_ready,
      {m_awprot, m_awcache, m_awlock, m_awburst, m_awsize, m_awlen, m_awid, m_awaddr});
  spoiler #(37) u_w (
      clk, rst_n, w_open, w_valid, m_wready,
      faults[4*W+:4], position, w, m_wvalid, w_ready, {m_wlast, m_wstrb, m_wdata});
  spoiler #(87) u_ar (
      clk, rst_n, 1'b1, ar_valid, m_arready, faults[4*Ar+:4], position, ar, m_arvalid, ar_ready,
      {m_arprot, m_arcache, m_arlock, m_arburst, m_arsize, m_arlen, m_arid, m_araddr});
  wire takes_b = faults[4*B+:4] != NeverReady, takes_r = faults[4*R+:4] != NeverReady;
  assign m_bready = faults[4*B+:4] == UnknownReady ? 1'bx : b_ready && takes_b;
  assign m_rready = faults[4*R+:4] == UnknownReady ? 1'bx : r_ready && takes_r;
  assign {b_valid, b} = {rst_n && m_bvalid && takes_b, m_bresp, m_bid};
  assign {r_valid, r} = {rst_n && m_rvalid && takes_r, m_rlast, m_rresp, m_rid, m_rdata};

  assign {lite_arvalid, lite_araddr, fetch_ready} = {rst_n && fetch_valid, fetch, lite_arready};
  assign {fetched_valid, fetched, lite_rready} = {rst_n && lite_rvalid, lite_rdata, fetched_ready};

  spoiler #(69) u_obi (
      clk, rst_n, 1'b1, request_valid, obi_gnt, faults[4*Obi+:4], position, request, obi_req,
      request_ready, {obi_we, obi_be, obi_wdata, obi_addr});
  // A write's response has no data, and here nor has an error.
  logic [255:0] wrote = 0;
  logic [7:0] granted = 0, answered = 0;
  always @(posedge clk) begin
    if (obi_req && obi_gnt) wrote[granted] <= obi_we;
    granted <= rst_n ? granted + 8'(obi_req && obi_gnt) : 0;
    answered <= rst_n ? answered + 8'(obi_rvalid) : 0;
  end
  assign reply_valid = rst_n && obi_rvalid;
  assign reply = {obi_err, wrote[answered] || obi_err ? 32'd0 : obi_rdata};

  logic enable, slow;
  logic [3:0] fast_reads = 0, slow_reads = 0;
  spoiler #(48) u_sram (
      clk, rst_n, 1'b1, access_valid, 1'b1, faults[4*Sram+:4], position, access, enable, ,
      {slow, fast_we, fast_mask, fast_wdata, fast_addr});
  assign {fast_en, slow_en_n} = {enable && !slow, !(enable && slow)};
  assign {slow_we, slow_wdata, slow_addr} = {fast_we, fast_wdata, fast_addr};
  assign slow_mask = {8{fast_mask}};
  always @(posedge clk) begin
    fast_reads <= rst_n ? {fast_reads[2:0], fast_en && !fast_we} : 0;
    slow_reads <= rst_n ? {slow_reads[2:0], !slow_en_n && !slow_we} : 0;
  end
  wire late = faults[4*Sram+:4] == Late;
  wire fast_due = late ? fast_reads[1] : fast_reads[0];
  assign word_valid = fast_due || (late ? slow_reads[3] : slow_reads[2]);
  assign word = fast_due ? fast_rdata : slow_rdata;
endmodule
