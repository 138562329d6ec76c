package peak_pkg;

  typedef logic signed [9:0] sample_t;

  typedef enum logic {
    HIGHEST,
    LOWEST
  } goal_e;

  typedef struct packed {
    sample_t    value;
    logic [4:0] place;
  } peak_t;

endpackage
