"""register_block.sv, with its map from SystemRDL."""

from npu_dv import AxiLite, Design, DriverBench, Static, Unsigned, read_systemrdl, test
from npu_dv.kit.bench.register_tests import REGISTER_TEST, run_register_test


class RegisterBlock(DriverBench):
    design = Design(
        top="register_block",
        sources=["register_block.sv"],
        clock="clk",
        reset="rst_n",
        registers=AxiLite("s", read_systemrdl("register_block.rdl"), strobes=True),
        settings=Static(fault=Unsigned("fault"), armed=Unsigned("armed")),
        interrupt="irq",
        patience=200,
    )

    @test
    def starts(self, draw):
        for _ in range(2):
            yield {"gain": draw.integers(-2048, 2047, 3), "polls": draw.integer(0, 1)}

    async def drive(self, host, gain, polls, fault=0, trial=None):
        await host.set(fault=fault, armed=0)
        if trial:
            for stripe in range(6):
                await run_register_test(host, {REGISTER_TEST: trial, "seed": 1, "stripe": stripe})
            return
        await host.set(armed=1)
        await host.write({"gain.value": gain}, source=2**40 + 3, control={"irq_enable": 1})
        await host.write(control={"start": 1})
        await (host.poll("status.done", 1) if polls else host.wait_for_interrupt())
        await host.write(status={"done": 1})
        await host.set(armed=0)
        host.compare("gain", await host.read("gain.value"), gain)
        found = [await host.read(each) for each in ("source", "control", "status.fresh")]
        host.compare("the others", found, [2**40 + 3, 0x22, 1])
