// Copies bytes through an OBI port, a word at a time, from one aligned address to another.
// Registers on APB: 0x00 source, 0x04 target, 0x08 length, 0x0c control, 0x10 status.
module copier (
    input  logic        clk,
    input  logic        rst_n,
    output logic        irq,
    input  logic        apb_psel,
    input  logic        apb_penable,
    input  logic        apb_pwrite,
    input  logic [ 4:0] apb_paddr,
    input  logic [31:0] apb_pwdata,
    output logic [31:0] apb_prdata,
    output logic        obi_req,
    input  logic        obi_gnt,
    output logic [31:0] obi_addr,
    output logic        obi_we,
    output logic [ 3:0] obi_be,
    output logic [31:0] obi_wdata,
    input  logic        obi_rvalid,
    input  logic [31:0] obi_rdata,
    input  logic        obi_err
);
  logic [31:0] source, target;
  logic [15:0] length, copied;
  logic busy, done, error, writes, is_last;

  assign writes = apb_psel && apb_penable && apb_pwrite;
  assign is_last = length - copied <= 16'd4;
  assign irq = done;
  assign obi_addr = (obi_we ? target : source) + 32'(copied);
  assign obi_be = is_last ? 4'hf >> 2'(-length) : 4'hf;
  assign apb_prdata = apb_paddr == 5'h00 ? source :
                      apb_paddr == 5'h04 ? target :
                      apb_paddr == 5'h08 ? 32'(length) :
                      apb_paddr == 5'h10 ? 32'({error, done, busy}) : '0;

  always_ff @(posedge clk) begin
    if (writes && apb_paddr == 5'h00) source <= apb_pwdata;
    if (writes && apb_paddr == 5'h04) target <= apb_pwdata;
    if (writes && apb_paddr == 5'h08) length <= apb_pwdata[15:0];
    if (writes && apb_paddr == 5'h10 && apb_pwdata[1]) done <= 0;
    if (writes && apb_paddr == 5'h0c && apb_pwdata[0] && !busy) begin
      {busy, obi_req, obi_we, error, copied} <= {2'b11, 18'd0};
    end
    if (obi_req && obi_gnt) obi_req <= 0;
    if (obi_rvalid) begin
      obi_wdata <= obi_rdata;
      obi_we <= !obi_we;
      if (obi_we) copied <= copied + 16'd4;
      if (obi_err || (obi_we && is_last)) {busy, done, error} <= {2'b01, obi_err};
      else obi_req <= 1;
    end
    if (!rst_n) {source, target, length, busy, done, error, obi_req} <= '0;
  end
endmodule
