// A convolution engine with 16 MACs. It fetches the whole input, and then for each group of four
// output channels fetches their filters, walks the windows and writes a plane of results.
module conv_engine
  import conv_pkg::*;
(
    input  logic clk,
    input  logic rst_n,
    output logic irq,

    input  logic        apb_psel,
    input  logic        apb_penable,
    input  logic        apb_pwrite,
    input  logic [ 5:0] apb_paddr,
    input  logic [31:0] apb_pwdata,
    output logic [31:0] apb_prdata,
    output logic        apb_pready,

    output logic [31:0] axi_araddr,
    output logic [ 7:0] axi_arlen,
    output logic [ 2:0] axi_arsize,
    output logic [ 1:0] axi_arburst,
    output logic        axi_arvalid,
    input  logic        axi_arready,
    input  logic [31:0] axi_rdata,
    input  logic [ 1:0] axi_rresp,
    input  logic        axi_rvalid,
    output logic        axi_rready,

    output logic [31:0] axi_awaddr,
    output logic [ 7:0] axi_awlen,
    output logic [ 2:0] axi_awsize,
    output logic [ 1:0] axi_awburst,
    output logic        axi_awvalid,
    input  logic        axi_awready,
    output logic [31:0] axi_wdata,
    output logic [ 3:0] axi_wstrb,
    output logic        axi_wlast,
    output logic        axi_wvalid,
    input  logic        axi_wready,
    input  logic [ 1:0] axi_bresp,
    input  logic        axi_bvalid,
    output logic        axi_bready
);

  typedef enum logic [2:0] {
    Idle,
    FetchInput,
    NextGroup,
    FetchFilters,
    Compute,
    Flush
  } state_t;

  state_t state;
  logic start, fetched, written, has_room;
  logic [31:0] input_address, filter_address, output_address;
  logic [7:0] input_groups, output_groups, groups_left;
  axis_t rows, columns;
  levels_t levels;
  word_address_t next_filters;

  logic [31:0] image[InputWords];
  logic [31:0] values, results;
  logic [4*9-1:0] inputs;
  pixel_t word_index, pixel;
  term_t term;
  logic in_image, last_term, last_of_all;
  logic add, add_first, add_last, add_in_image, scale, push;

  wire [14:0] input_words = 15'(input_groups) * 15'(rows.inputs) * 15'(columns.inputs);
  wire [27:0] output_words = 28'(output_groups) * 28'(rows.outputs) * 28'(columns.outputs);
  wire [10:0] terms = 11'(input_groups) * 11'(rows.kernel) * 11'(columns.kernel);
  wire [14:0] filter_words = 15'(HeaderWords) + 15'({terms, 2'b00});

  wire begin_layer = state == Idle && start;
  // The last sum of a group has been scaled before the first new word can come.
  wire begin_group = state == NextGroup;
  wire step = state == Compute && has_room;
  wire finished = state == Flush && written;
  wire unused = &{
    apb_paddr[1:0], input_address[1:0], filter_address[1:0], output_address[1:0],
    axi_rresp[0], axi_bresp[0]
  };

  assign {apb_pready, axi_rready, axi_bready, axi_wstrb} = '1;
  assign {axi_arsize, axi_awsize} = {2{3'd2}};  // whole words
  assign {axi_arburst, axi_awburst} = {2{2'b01}};  // INCR

  always_ff @(posedge clk) begin
    case (state)
      Idle: if (start) state <= FetchInput;
      FetchInput: if (fetched) state <= NextGroup;
      NextGroup: state <= FetchFilters;
      FetchFilters: if (fetched) state <= Compute;
      Compute: begin
        if (step && last_of_all && groups_left != 0) state <= NextGroup;
        if (step && last_of_all && groups_left == 0) state <= Flush;
      end
      default: if (finished) state <= Idle;
    endcase
    if (begin_layer) {groups_left, next_filters} <= {output_groups, filter_address[31:2]};
    if (begin_group) begin
      groups_left  <= groups_left - 1;
      next_filters <= next_filters + 30'(filter_words);
    end

    if (state == FetchInput && axi_rvalid) image[word_index] <= axi_rdata;
    values <= image[pixel];
    {add, add_first, add_last, add_in_image} <= {step, term == 0, last_term, in_image};
    scale <= add && add_last;
    push <= scale;

    if (!rst_n) begin
      state <= Idle;
      {add, scale, push} <= 0;
    end
  end

  for (genvar n = 0; n < 4; n++) begin : g_channel
    wire load = state == FetchFilters && axi_rvalid && word_index[1:0] == n;

    assign inputs[n*9+:9] =
        add_in_image ? 9'($signed(values[n*8+:8])) - 9'($signed(levels.input_zero)) : 0;

    conv_channel u_channel (
        .clk,
        .load,
        .load_index(word_index[12:2]),
        .load_word(axi_rdata),
        .term,
        .add,
        .first(add_first),
        .inputs,
        .scale,
        .zero(levels.output_zero),
        .lowest(levels.lowest),
        .highest(levels.highest),
        .result(results[n*8+:8])
    );
  end

  conv_registers u_registers (
      .clk,
      .rst_n,
      .psel(apb_psel),
      .penable(apb_penable),
      .pwrite(apb_pwrite),
      .index(apb_paddr[5:2]),
      .pwdata(apb_pwdata),
      .prdata(apb_prdata),
      .start,
      .busy(state != Idle),
      .finished,
      .bus_error(axi_rvalid && axi_rresp[1] || axi_bvalid && axi_bresp[1]),
      .done(irq),
      .input_address,
      .filter_address,
      .output_address,
      .input_groups,
      .output_groups,
      .rows,
      .columns,
      .levels
  );

  conv_reader u_reader (
      .clk,
      .rst_n,
      .start(begin_layer || begin_group),
      .first(begin_group ? next_filters : input_address[31:2]),
      .words(begin_group ? filter_words : input_words),
      .index(word_index),
      .finished(fetched),
      .araddr(axi_araddr),
      .arlen(axi_arlen),
      .arvalid(axi_arvalid),
      .arready(axi_arready),
      .rvalid(axi_rvalid)
  );

  conv_windows u_windows (
      .clk,
      .rows,
      .columns,
      .groups(input_groups),
      .restart(begin_layer),
      .step,
      .pixel,
      .in_image,
      .term,
      .last_term,
      .last_of_all
  );

  conv_writer u_writer (
      .clk,
      .rst_n,
      .start(begin_layer),
      .first(output_address[31:2]),
      .words(output_words),
      .idle(written),
      .push,
      .word(results),
      .has_room,
      .awaddr(axi_awaddr),
      .awlen(axi_awlen),
      .awvalid(axi_awvalid),
      .awready(axi_awready),
      .wdata(axi_wdata),
      .wlast(axi_wlast),
      .wvalid(axi_wvalid),
      .wready(axi_wready),
      .bvalid(axi_bvalid)
  );

endmodule
