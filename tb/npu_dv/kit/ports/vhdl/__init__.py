"""VHDL designs: their ports, the harness around them, and their netlist in Verilog."""
