"""And-inverter graphs, as in AIGER: a literal is twice a node's number, plus 1 to invert it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path

FALSE, TRUE = 0, 1


class Gates:
    """Makes each gate once, so equal structures are one node. A latch starts at zero."""

    def __init__(self) -> None:
        self._fanins: list[tuple[int, int] | None] = [None]
        self._made: dict[tuple[int, int], int] = {}

    def leaf(self) -> int:
        """An input, or a latch once `aiger` is given its next value."""
        self._fanins.append(None)
        return 2 * len(self._fanins) - 2

    def both(self, a: int, b: int) -> int:
        a, b = pair = (a, b) if a > b else (b, a)
        if b == FALSE or a == b ^ 1:
            return FALSE
        if b in (TRUE, a):
            return a
        if pair not in self._made:
            self._made[pair] = 2 * len(self._fanins)
            self._fanins.append(pair)
        return self._made[pair]

    def either(self, a: int, b: int) -> int:
        return self.both(a ^ 1, b ^ 1) ^ 1

    def any_of(self, literals: Iterable[int]) -> int:
        return reduce(self.either, literals, FALSE)

    def choice(self, condition: int, a: int, b: int) -> int:
        return a if a == b else self.either(self.both(condition, a), self.both(condition ^ 1, b))

    def unlike(self, a: int, b: int) -> int:
        return self.choice(a, b ^ 1, b)

    def differ(self, these: Sequence[int], those: Sequence[int]) -> int:
        return self.any_of(self.unlike(a, b) for a, b in zip(these, those, strict=True))

    def product(self, a: Sequence[int], b: Sequence[int], bits: int, *, signed: bool) -> list[int]:
        a, b = ([*x, *[x[-1] if signed else FALSE] * bits][:bits] for x in (a, b))
        total = [FALSE] * bits
        for row, factor in enumerate(b):
            # The rows of a sign's extension add up to one subtraction.
            subtracts = signed and all(each == factor for each in b[row:])
            carry = factor if subtracts else FALSE
            for place in range(row, bits):
                term = self.both(factor, a[place - row] ^ subtracts)
                odd = self.unlike(total[place], term)
                total[place], carry = self.unlike(odd, carry), self.choice(odd, carry, term)
            if subtracts:
                break
        return total

    def aiger(self, output: int, latches: dict[int, int]) -> bytes:
        """All that the output depends on, as a binary file. `latches` has their next values."""
        needed, waiting = {0}, [output >> 1]
        while waiting:
            if (node := waiting.pop()) not in needed:
                needed.add(node)
                below = self._fanins[node] or (latches.get(2 * node, FALSE),)
                waiting += [each >> 1 for each in below]
        nodes = sorted(needed)[1:]
        inputs = [n for n in nodes if not self._fanins[n] and 2 * n not in latches]
        held = [n for n in nodes if 2 * n in latches]
        ands = [n for n in nodes if self._fanins[n]]
        numbers = {node: 2 * n for n, node in enumerate([0, *inputs, *held, *ands])}

        def renumbered(literal: int) -> int:
            return numbers[literal >> 1] | literal & 1

        lines = [f"aig {len(nodes)} {len(inputs)} {len(held)} 1 {len(ands)}"]
        lines += [str(renumbered(each)) for each in (*(latches[2 * n] for n in held), output)]
        written = bytearray("\n".join([*lines, ""]).encode())
        for node in ands:
            low, high = sorted(map(renumbered, self._fanins[node] or ()))
            for step in (numbers[node] - high, high - low):
                while step > 127:
                    written.append(step & 127 | 128)
                    step >>= 7
                written.append(step)
        return bytes(written)


class Circuit:
    """An ASCII AIGER file with symbols, as Yosys writes it."""

    def __init__(self, path: Path) -> None:
        head, *lines = path.read_text(errors="replace").splitlines()
        rows, parts = iter(lines), []
        for count in map(int, head.split()[2:6]):
            parts.append([[*map(int, next(rows).split())] for _ in range(count)])
        inputs, latches, outputs, ands = parts
        self.inputs = [row[0] >> 1 for row in inputs]
        self.latches = {row[0] >> 1: row[1] for row in latches}  # their next values
        self.start_high = {row[0] >> 1 for row in latches if row[2:] == [TRUE]}
        self.ands = {node >> 1: (a, b) for node, a, b in ands}
        bits: dict[str, dict[int, int]] = defaultdict(dict)
        for line in rows:
            if found := re.fullmatch(r"([io])(\d+) (.*)", line):
                for name, bit in re.findall(r"(\S+?)(?:\[(\d+)\])?(?: |$)", found[3]):
                    literals = inputs if found[1] == "i" else outputs
                    bits[name][int(bit or 0)] = literals[int(found[2])][0]
        self.ports = {name: [each[n] for n in sorted(each)] for name, each in bits.items()}
