"""Samples each burst of a case."""

from collections import Counter

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.burst import Burst, Observer
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.channel import STATES
from npu_dv.kit.ports.design import INPUT, OUTPUT

_SIDES = {INPUT: "input", OUTPUT: "output"}


class Sampler(Observer):
    def __init__(self, bench: Bench) -> None:
        self._bench, self._bins = bench, Bins()
        bench.sample(self._bins, None)
        self._bins.hits = Counter(dict.fromkeys(self._bins.hits, 0))
        self._stalls(0, interrupted=False)
        for port in bench.wiring.memories.values():
            for direction, trait in port.bins:
                self._bins.flag(f"{port.name}.{direction}.{trait}", False)

    @property
    def hits(self) -> dict[str, int]:
        return {f"{self._bench.name}.{name}": count for name, count in self._bins.hits.items()}

    def after(self, burst: Burst, failure: Failure | None) -> None:
        self._stalls(burst.exchange.handshakes, interrupted=not burst.request.drain)
        self._bins.hits.update(burst.exchange.hits)
        # The many witnesses would cost more to sample than to run.
        if burst.operations and burst.request.drain and not failure and not burst.is_witness:
            self._bench.sample(self._bins, burst)

    def _stalls(self, handshakes: int, *, interrupted: bool) -> None:
        """In each 16 bits, bit {source's valid, ready, sink's valid, ready} marks that state."""
        wiring, bins = self._bench.wiring, self._bins
        for channels, masks in ((wiring.sources, (0xF, 4)), (wiring.sinks, (0x1111, 1))):
            for n, channel in enumerate(channels):
                name = _SIDES.get(channel.name, channel.stream.prefix)
                for state in channel.states:
                    wanted = masks[0] << masks[1] * STATES.index(state)
                    bins.flag(f"stall.{name}.{state}", bool(handshakes >> 16 * n & wanted))
        if wiring.channels.keys() == _SIDES.keys():
            bins.flag("stall.both_held", handshakes >> 0b1010 & 1)
        if wiring.design.reset:
            bins.flag("stall.reset_in_mid_packet", interrupted)
