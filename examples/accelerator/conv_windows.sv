// Names a term of a sum in each step: for each output pixel, each group of input channels, and
// each tap of the kernel.
module conv_windows
  import conv_pkg::*;
(
    input logic        clk,
    input axis_t       rows,
    input axis_t       columns,
    input logic  [7:0] groups,

    input  logic   restart,
    input  logic   step,
    output pixel_t pixel,
    output logic   in_image,
    output term_t  term,
    output logic   last_term,
    output logic   last_of_all
);

  logic [7:0] group;
  logic [9:0] y, x;
  logic y_in_image, x_in_image, last_row_tap, last_column_tap, last_row, last_column;

  wire last_tap = last_row_tap && last_column_tap;

  conv_axis u_rows (
      .clk,
      .axis(rows),
      .restart,
      .next_tap(step && last_column_tap),
      .next_window(step && last_term && last_column),
      .last_tap(last_row_tap),
      .last_window(last_row),
      .place(y),
      .in_image(y_in_image)
  );

  conv_axis u_columns (
      .clk,
      .axis(columns),
      .restart,
      .next_tap(step),
      .next_window(step && last_term),
      .last_tap(last_column_tap),
      .last_window(last_column),
      .place(x),
      .in_image(x_in_image)
  );

  assign pixel = (pixel_t'(group) * pixel_t'(rows.inputs) + pixel_t'(y)) * pixel_t'(columns.inputs)
      + pixel_t'(x);
  assign in_image = y_in_image && x_in_image;
  assign last_term = last_tap && group == groups - 1;
  assign last_of_all = last_term && last_row && last_column;

  always_ff @(posedge clk) begin
    if (step) term <= last_term ? 0 : term + 1;
    if (step && last_tap) group <= last_term ? 0 : group + 1;
    if (restart) {term, group} <= 0;
  end

endmodule
