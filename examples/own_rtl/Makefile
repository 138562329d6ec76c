# cocotb's stock flow, for plain_cocotb.py. With npu-dv's simulators:
#   PATH="$(npu-dv setup --bin):$PATH" make

SIM ?= icarus
VERILOG_SOURCES = scaler.v
COCOTB_TOPLEVEL = scaler
COCOTB_TEST_MODULES = plain_cocotb

ifeq ($(SIM),verilator)
COMPILE_ARGS += -Wno-WIDTHEXPAND # Verilog-2005 has no casts
endif

include $(shell cocotb-config --makefiles)/Makefile.sim
