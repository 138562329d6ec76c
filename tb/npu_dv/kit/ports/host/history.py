"""What has crossed a hosted design's ports since it was last quiet, as an Exchange."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.host.core import NEVER, Core
from npu_dv.kit.ports.host.failures import RESPONSES, access_words
from npu_dv.kit.ports.host.region import Extent
from npu_dv.kit.ports.memory_port import MemoryPort
from npu_dv.kit.ports.transport import Exchange
from npu_models.numerics.arrays import Array

MOST_NOTES = 5000


class History:
    def __init__(self, core: Core) -> None:
        self._core, self._records = core, defaultdict[str, list[Array]](list)
        self._notes = deque[tuple[int, str]](maxlen=MOST_NOTES)

    def note(self, text: str) -> None:
        self._notes.append((self._core.gauges.cycle, text))

    def add(self, name: str, records: Array) -> None:
        """Some that the caller took from the core."""
        self._records[name].append(records)

    def drop(self, names: Iterable[str]) -> None:
        for name in names:
            self._records.pop(name, None)

    def packet_cycles(self, name: str) -> tuple[Array, Array]:
        """Those of each packet's first beat, and of its last."""
        records = np.concatenate([*self._records[name], self._core.take(name)])
        self._records[name] = [records]
        cycles, last = records[:, 0].astype(np.int64), records[:, 1] & 1 != 0
        return cycles[np.append(True, last)[:-1]], cycles[last]

    def close(self, extents: list[Extent], failure: Failure | None, **more: int | None) -> Exchange:
        """And starts anew."""
        core, wiring = self._core, self._core.wiring
        cycles = {name: self.packet_cycles(name) for name in core.places}
        streams = [each.name for each in wiring.sources if not each.memory]
        notes, ports = list(self._notes), list(wiring.memories.values())
        exchange = Exchange(
            {n.name: core.beats_of(n.name, self._records[n.name][0]) for n in wiring.sinks},
            {name: cycles[name][0] for name in streams},
            {name: cycles[name][1] for name in streams},
            failure,
            self._handshakes(),
            accesses=partial(_lines, notes, core.take_accesses(), ports, extents),
            hits=core.take_hits(),
            **more,  # type: ignore[arg-type]
        )
        self._records.clear()
        self._notes.clear()
        return exchange

    def _handshakes(self) -> int:
        """As in hdl/npu_dv_control.sv, but each state of a source beside each of a sink."""
        wiring, found = self._core.wiring, 0
        sources, sinks = (
            [self._core.look(each.name, forget=True).states for each in side] or [1]
            for side in (wiring.sources, wiring.sinks)
        )
        for n in range(max(len(sources), len(sinks))):
            for state in (each for each in range(4) if sources[n % len(sources)] >> each & 1):
                found |= sinks[n % len(sinks)] << 16 * n + 4 * state
        return found


def _lines(
    notes: list[tuple[int, str]], accesses: Array, ports: list[MemoryPort], extents: list[Extent]
) -> Iterator[tuple[int, str]]:
    yield from ((cycle, f"{cycle:>9} {'':9} driver: {text}") for cycle, text in notes)
    for (
        address,
        name,
        first,
        last,
        port,
        is_write,
        beats,
        size,
        kind,
        response,
    ) in accesses.tolist():
        within = (n.element(address) for n in extents if n.address <= address < n.end)
        words = access_words(address, beats, size, kind, name, ports[port].kind == "axi4")
        yield (
            first,
            f"{first:>9} {'-' if last == NEVER else last:>9} {ports[port].name} {beats:>6}  "
            f"{'write' if is_write else 'read'} {words}: {next(within, 'no region')}"
            + f", {RESPONSES[response]}"
            * bool(response),
        )
