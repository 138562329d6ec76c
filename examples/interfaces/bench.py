"""SystemVerilog interfaces and type parameters, with packets of any length. Verilator only."""

import numpy as np

from npu_dv import Bench, Design, Pins, Signed, Static, Unsigned, Verilog, Waiver

SAMPLE, PEAK = Verilog("peak_pkg::sample_t"), Verilog("peak_pkg::peak_t")


def flow(port, **fields):
    return Pins(valid=f"{port}.vld", ready=f"!{port}.stall", last=f"{port}.eop", **fields)


class PeakFinder(Bench):
    design = Design(
        top="peak_finder",
        sources=["peak_pkg.sv", "flow_if.sv", "peak_finder.sv"],
        parameters={"sample_t": SAMPLE, "peak_t": PEAK},
        interfaces={"samples": {"payload_t": SAMPLE}, "peaks": {"payload_t": PEAK}},
        clock=None,  # it comes through the interfaces
        reset="rst_n",
        settings=Static(lowest=Unsigned("goal")),
        inputs={"samples": flow("samples", beats=range(1, 33), x=Signed("samples.payload"))},
        outputs={
            "peaks": flow(
                "peaks", value=Signed("peaks.payload.value"), place=Unsigned("peaks.payload.place")
            )
        },
    )
    waivers = (Waiver("toggle", "eop", reason="Each peak is a whole packet"),)

    def reference(self, x, lowest):
        place = x.argmin(axis=1) if lowest else x.argmax(axis=1)
        return {"value": x[np.arange(len(x)), place], "place": place}
