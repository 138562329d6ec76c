// The register map. A run copies its settings as it starts, so the next one's may be written early.
module npu_soc_registers
  import npu_soc_pkg::*;
#(
    parameter int ROWS       = 8,
    parameter int LANES      = 8,
    parameter int WORD_BYTES = 8
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic        write_i,
    input  logic [11:0] write_address_i,
    input  logic [31:0] write_data_i,
    input  logic [ 3:0] write_strobes_i,
    input  logic [11:0] read_address_i,
    output logic [31:0] read_data_o,

    output logic        start_o,
    output logic        abort_o,
    output logic [63:0] program_address_o,
    output logic [63:0] result_address_o,
    output logic [31:0] program_words_o,
    output logic [31:0] result_capacity_o,
    output logic [31:0] cycle_limit_o,
    output logic        irq_o,

    input logic        starting_i,
    input logic        busy_i,
    input logic        finishing_i,
    input logic [ 3:0] ending_i,
    input logic [31:0] result_room_i,
    input logic [31:0] cycles_left_i
);

  localparam int SETTINGS = 7;  // words, from REG_PROGRAM_ADDRESS to REG_CYCLE_LIMIT

  logic [SETTINGS*32-1:0] settings_q;
  logic [11:0] written, read;
  logic writes_low_byte, acknowledged, done_q, interrupt_enable_q;

  assign written = write_address_i & ~12'd3;
  assign read = read_address_i & ~12'd3;
  assign writes_low_byte = write_i && write_strobes_i[0];
  assign start_o = writes_low_byte && written == REG_CONTROL && write_data_i[0];
  assign abort_o = writes_low_byte && written == REG_CONTROL && write_data_i[1];
  assign acknowledged = writes_low_byte && written == REG_STATUS && write_data_i[1];
  assign {cycle_limit_o, result_capacity_o, program_words_o, result_address_o, program_address_o} =
      settings_q;
  assign irq_o = done_q && interrupt_enable_q;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      settings_q <= '0;
      done_q <= 1'b0;
      interrupt_enable_q <= 1'b0;
    end else begin
      for (int n = 0; n < SETTINGS * 4; n++) begin
        if (write_i && write_strobes_i[n%4] && written == REG_PROGRAM_ADDRESS + 12'(n / 4 * 4))
          settings_q[n*8+:8] <= write_data_i[n%4*8+:8];
      end
      done_q <= finishing_i || (done_q && !acknowledged && !starting_i);
      if (writes_low_byte && written == REG_INTERRUPT_ENABLE) interrupt_enable_q <= write_data_i[0];
    end
  end

  assign read_data_o =
      read == REG_VERSION ? SOC_VERSION :
      read == REG_SIZES ? {8'd0, 8'(WORD_BYTES), 8'(LANES), 8'(ROWS)} :
      read == REG_STATUS ? {24'd0, ending_i, 2'd0, done_q, busy_i} :
      read == REG_PROGRAM_ADDRESS ? program_address_o[31:0] :
      read == REG_PROGRAM_ADDRESS_HIGH ? program_address_o[63:32] :
      read == REG_RESULT_ADDRESS ? result_address_o[31:0] :
      read == REG_RESULT_ADDRESS_HIGH ? result_address_o[63:32] :
      read == REG_PROGRAM_WORDS ? program_words_o :
      read == REG_RESULT_CAPACITY ? result_capacity_o :
      read == REG_CYCLE_LIMIT ? cycle_limit_o :
      read == REG_INTERRUPT_ENABLE ? 32'(interrupt_enable_q) :
      read == REG_RESULT_ROOM ? result_room_i :
      read == REG_CYCLES_LEFT ? cycles_left_i : '0;

endmodule
