"""Cadence Xcelium. Untested: its flags and messages are as others have published them."""

from npu_dv.kit.sim.by_cocotb_runner import ByCocotbRunner


class Xcelium(ByCocotbRunner):
    name, program = "xcelium", "xrun"
    version_flags = ("-version",)
    build_args = ("-timescale", "1ns/1ps")
    error = r"^\w+: \*[EF],"
    error_time = r"\(time (\d+) (\w+)\)"
    missing_file = r'\*W,RMEMNOF(?:.*"(.*)")?'
