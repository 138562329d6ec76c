// A stream of any payload.
interface flow_if #(
    parameter type payload_t = logic
) (
    input logic clk
);
  logic     vld;
  logic     stall;
  logic     eop;
  payload_t payload;

  modport producer(output vld, eop, payload, input clk, stall);
  modport consumer(input clk, vld, eop, payload, output stall);
endinterface
