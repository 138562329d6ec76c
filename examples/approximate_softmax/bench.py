"""An approximate unit with start and done, held to a float reference within stated bounds."""

from npu_dv import Bench, Design, Pins, Signed, Unsigned, Within, test

ACCURACY = Within(1, exact=0.4, mean_error=0.55)


class Softmax(Bench):
    design = Design(
        top="softmax2",
        sources=["softmax2.sv"],
        clock="clock",
        reset="reset",
        reset_active_low=False,
        inputs={"row": Pins(start="go", x=Signed("logits"))},
        outputs={"result": Pins(done="finished", latency=8, p=Unsigned("shares", rule=ACCURACY))},
    )

    def reference(self, x):
        powers = 2.0**x
        return {"p": 256 * powers / powers.sum(axis=-1, keepdims=True)}

    @test
    def close_logits(self, draw):
        """Rows in which every lane has a share, so that each bit of each power shows."""
        for spread in (3, 6, 12):
            rows = draw.size(1000, 30)
            lowest = draw.integers(-16, 15 - spread, (rows, 1))
            yield {"x": lowest + draw.integers(0, spread, (rows, 4))}
