"""Describes scaler.v, so that `npu-dv regress --design scaler_design.py` can test it."""

from npu_dv import Design, Field, Lanes, Layout, Stream

LANES = 4


def ports(prefix: str) -> dict[str, str]:
    return {f"t{name}": f"{prefix}_{name}" for name in ("valid", "ready", "data", "last")}


operands = Layout(
    Field("multiplier", 31),
    Field("right_shift", 5),
    Field("zero_point", 8, signed=True),
    Lanes(LANES, Field("acc", 32, signed=True)),
)
results = Layout(Lanes(LANES, Field("result", 8, signed=True)))

design = Design(
    block="requant",
    top="scaler",
    sources=["scaler.f"],
    parameters={"LANES": LANES},
    clock="aclk",
    reset="areset",
    reset_active_low=False,
    tied={"bypass": 0},
    input=Stream("in", operands, ports=ports("in")),
    output=Stream("out", results, ports=ports("out")),
    rounding="single",
)
