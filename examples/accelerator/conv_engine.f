conv_pkg.sv
conv_registers.sv
conv_reader.sv
conv_writer.sv
conv_axis.sv
conv_windows.sv
conv_channel.sv
conv_engine.sv
