"""Synopsys VCS. Untested: its flags and messages are as others have published them."""

from npu_dv.kit.sim.by_cocotb_runner import ByCocotbRunner


class Vcs(ByCocotbRunner):
    name = program = "vcs"
    version_flags = ("-full64", "-ID")
    build_args = ("-timescale=1ns/1ps",)
    # $error and $fatal, its own errors, and an assertion, whose action may print nothing
    error = r"^(Error|Fatal)(: |-\[)|started at \d+\w* failed at \d+"
    error_time = r"(?:at time|failed at) (\d+) ?([a-z]?s\b)?"
    missing_file = r"Cannot open file '(.*)' passed as argument"
