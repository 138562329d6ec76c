// What the engine's modules share. Channels come in groups of four, and a word holds one group.
package conv_pkg;

  localparam int InputWords = 16384;  // the whole input waits on chip
  localparam int MostTerms = 1024;  // of a sum, each over one group of input channels
  localparam int HeaderWords = 12;  // four biases, four multipliers and four shifts

  typedef logic [29:0] word_address_t;
  typedef logic [$clog2(InputWords)-1:0] pixel_t;
  typedef logic [$clog2(MostTerms)-1:0] term_t;

  // The rows of a layer, or its columns
  typedef struct packed {
    logic [9:0] inputs;
    logic [9:0] outputs;
    logic [3:0] kernel;
    logic [2:0] stride;
    logic [3:0] dilation;
    logic [5:0] padding;   // before the image; what comes after it follows from `outputs`
  } axis_t;

  typedef struct packed {
    logic [7:0] highest;
    logic [7:0] lowest;
    logic [7:0] output_zero;
    logic [7:0] input_zero;
  } levels_t;

  // The words of the next burst: at most `longest`, and none beyond the end of a 4 KiB page.
  function automatic logic [8:0] burst_words(input logic [9:0] word_in_page,
                                             input logic [27:0] left, input logic [8:0] longest);
    logic [10:0] room;
    room = 11'd1024 - 11'(word_in_page);
    burst_words = left < 28'(longest) ? 9'(left) : longest;
    if (room < 11'(burst_words)) burst_words = 9'(room);
  endfunction

endpackage
