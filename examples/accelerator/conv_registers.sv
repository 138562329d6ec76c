// The registers, on APB with no wait states. bench.py has the map.
// A layer's settings must stay as they are while the engine is busy.
module conv_registers
  import conv_pkg::*;
(
    input logic clk,
    input logic rst_n,

    input  logic        psel,
    input  logic        penable,
    input  logic        pwrite,
    input  logic [ 3:0] index,
    input  logic [31:0] pwdata,
    output logic [31:0] prdata,

    output logic start,
    input  logic busy,
    input  logic finished,
    input  logic bus_error,
    output logic done,

    output logic    [31:0] input_address,
    output logic    [31:0] filter_address,
    output logic    [31:0] output_address,
    output logic    [ 7:0] input_groups,
    output logic    [ 7:0] output_groups,
    output axis_t          rows,
    output axis_t          columns,
    output levels_t        levels
);

  logic error;
  logic [19:0] row_sizes, column_sizes;
  logic [16:0] row_window, column_window;

  wire write = psel && penable && pwrite;

  assign start = write && index == 0 && pwdata[0];
  assign rows = {row_sizes, row_window};
  assign columns = {column_sizes, column_window};

  always_ff @(posedge clk) begin
    if (write) begin
      case (index)
        1: {error, done} <= {error, done} & ~pwdata[2:1];
        2: input_address <= pwdata;
        3: filter_address <= pwdata;
        4: output_address <= pwdata;
        5: {output_groups, input_groups} <= pwdata[15:0];
        6: row_sizes <= pwdata[19:0];
        7: row_window <= pwdata[16:0];
        8: column_sizes <= pwdata[19:0];
        9: column_window <= pwdata[16:0];
        10: levels <= pwdata;
        default: ;
      endcase
    end
    if (finished) done <= 1;
    if (bus_error) error <= 1;

    if (!rst_n) begin
      {error, done, input_address, filter_address, output_address} <= 0;
      {output_groups, input_groups, row_sizes, row_window, column_sizes, column_window} <= 0;
      levels <= 0;
    end
  end

  always_comb begin
    case (index)
      1: prdata = 32'({error, done, busy});
      2: prdata = input_address;
      3: prdata = filter_address;
      4: prdata = output_address;
      5: prdata = 32'({output_groups, input_groups});
      6: prdata = 32'(row_sizes);
      7: prdata = 32'(row_window);
      8: prdata = 32'(column_sizes);
      9: prdata = 32'(column_window);
      10: prdata = levels;
      default: prdata = 0;
    endcase
  end

endmodule
