"""The bench of scripted.sv. An operation names a script, which plays the managers beat by beat."""

import bad_scripts  # noqa: F401 - each adds to SCRIPTS
import good_scripts  # noqa: F401
from scripting import SCRIPTS, Manager

from npu_dv import Axi4, Design, DriverBench, Obi, Pins, Sram, Static, Unsigned

ADDRESS = {"addr": 64, "id": 2, "len": 8, "size": 3, "burst": 2, "lock": 1, "cache": 4, "prot": 3}


def stream(name, widths, *, ready=True, bus=None):
    """Its fields lie in one vector, the first lowest."""
    fields, low = {}, 0
    for field, bits in widths.items():
        fields[f"{name}_{field}"] = Unsigned(f"{bus or name}[{low + bits - 1}:{low}]")
        low += bits
    return Pins(valid=f"{name}_valid", **({"ready": f"{name}_ready"} if ready else {}), **fields)


def sram(name, **options):
    pins = {"address": "addr", "write": "we", "write_data": "wdata", "read_data": "rdata"}
    return Sram(mask=f"{name}_mask", **{n: f"{name}_{x}" for n, x in pins.items()}, **options)


def design_with(gated=False, **memory_options):
    return Design(
        top="scripted",
        sources=["scripted.sv"],
        clock="clk",
        reset="rst_n",
        settings=Static(**{name: Unsigned(name) for name in ("fault", "spoilt", "position")}),
        inputs={
            "aw": stream("aw", ADDRESS),
            "w": stream("w", {"data": 32, "strb": 4, "end": 1}),
            "ar": stream("ar", ADDRESS),
            "fetch": stream("fetch", {"addr": 32}),
            "request": stream("request", {"addr": 32, "data": 32, "be": 4, "we": 1}),
            "access": stream(
                "access", {"addr": 10, "data": 32, "mask": 4, "we": 1, "slow": 1}, ready=False
            ),
        },
        outputs={
            "b": stream("b", {"id": 2, "resp": 2}),
            "r": stream("r", {"data": 32, "id": 2, "resp": 2, "end": 1}),
            "fetched": stream("fetched", {"data": 64}),
            "reply": stream("reply", {"data": 32, "err": 1}, ready=False),
            "word": stream("word", {"data": 32}, ready=False),
        },
        memories={
            "memory": Axi4("m", **memory_options),
            "lite": Axi4("lite", reads_ahead=16),
            "obi": Obi("obi", gated=gated),
            "fast": sram("fast", enable="fast_en"),
            "slow": sram("slow", enable="!slow_en_n", latency=3, holds=False, base=0x4000),
        },
        patience=300,
    )


class Scripted(DriverBench):
    design = design_with()

    async def drive(self, host, script, seed):
        manager = Manager(host, seed)
        manager.expect("a first value", 0, 0)  # some scripts have only a rule to keep
        return await SCRIPTS[script].play(manager, host)


class WithOptions(Scripted):
    covers = "fixed wrap narrow unaligned reordered interleaved error"
    design = design_with(gated=True, waived=["4 KiB boundary"], covers=covers.split())
