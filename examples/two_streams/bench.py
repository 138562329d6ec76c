"""A matrix-vector unit whose weights and activations come on streams of their own."""

import numpy as np

from npu_dv import AxiStream, Bench, Design, Signed, Unsigned

ROWS, COLUMNS, PE, SIMD = 6, 8, 2, 2
FOLDS, STEPS = ROWS // PE, COLUMNS // SIMD


class Matvec(Bench):
    # An item is one product. `beats` says how much of each stream it takes.
    design = Design(
        top="matvec",
        sources=["matvec.v"],
        parameters={"ROWS": ROWS, "COLUMNS": COLUMNS, "PE": PE, "SIMD": SIMD},
        clock="ap_clk",
        reset="ap_rst_n",
        inputs={
            "weights": AxiStream("wgt", beats=(FOLDS, STEPS), w=Signed(lanes=(PE, SIMD))),
            "activations": AxiStream("act", beats=STEPS, x=Unsigned(lanes=SIMD)),
        },
        outputs={"results": AxiStream("res", beats=FOLDS, y=Signed(lanes=PE))},
    )

    def reference(self, w, x):
        # w is [item, fold, step, row, lane], x is [item, step, lane], and y is [item, fold, row].
        return {"y": np.einsum("ifsrl,isl->ifr", w, x)}
