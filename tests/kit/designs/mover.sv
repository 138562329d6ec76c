package mover_pkg;
  typedef struct packed {logic [3:0] id; logic [31:0] addr; logic [7:0] len;} address_t;
  typedef struct packed {logic [3:0] id; logic [31:0] data; logic [1:0] resp; logic last, user;} r_t;
  typedef struct packed {address_t ar; logic ar_valid, r_ready;} request_t;
  typedef struct packed {logic ar_ready, r_valid; r_t r;} response_t;
endpackage

// Reads a word over AXI4 in structs, adds a word of a ROM that has no enable, and writes the sum to a
// port that does not answer writes.
module mover (
    input  logic                 clk_i,
    input  logic                 rst_ni,
    input  logic                 valid,
    output logic                 ready,
    input  logic          [31:0] source,
    input  logic          [31:0] target,
    input  logic          [ 3:0] entry,
    output logic                 done,
    output mover_pkg::request_t  axi_req_o,
    input  mover_pkg::response_t axi_rsp_i,
    output logic          [ 3:0] rom_a,
    input  logic          [31:0] rom_q,
    output logic                 tcdm_req,
    input  logic                 tcdm_gnt,
    output logic          [31:0] tcdm_add,
    output logic          [31:0] tcdm_data
);
  logic busy, asking;
  logic [31:0] address;

  assign ready = !busy;
  assign axi_req_o = '{ar: '{id: 0, addr: address, len: 0}, ar_valid: asking, r_ready: 1};

  always_ff @(posedge clk_i) begin
    if (valid && ready) {busy, asking, address, tcdm_add, rom_a} <= {2'b11, source, target, entry};
    if (asking && axi_rsp_i.ar_ready) asking <= 0;
    if (axi_rsp_i.r_valid) {tcdm_req, tcdm_data} <= {1'b1, axi_rsp_i.r.data + rom_q};
    if (tcdm_req && tcdm_gnt) {busy, tcdm_req} <= '0;
    done <= tcdm_req && tcdm_gnt;
    if (!rst_ni) {busy, asking, tcdm_req, done} <= '0;
  end
endmodule
