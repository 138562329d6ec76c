"""The tests that come from a register map: reset values, and access rights."""

import random
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from npu_dv.kit.bench.draw import Draw
from npu_dv.kit.bench.register_clearing import check_clearing, flags_of
from npu_dv.kit.bench.tests import Skip, Test
from npu_dv.kit.ports.register_map import EFFECTS, READ_ONLY, Part, RegisterMap, Word
from npu_dv.kit.ports.register_plan import (
    has_reset,
    is_exercised,
    is_probed,
    is_steady,
    may_read,
    may_write,
)

REGISTER_TEST = "register_test"
_MANY_WORDS = 1024  # a larger map gets one pattern and its inverse


def register_tests(bench: Any) -> dict[str, Test]:
    return {
        "register_resets": Test(
            partial(_resets, bench), "Each stated reset value, also after junk and a reset."
        ),
        "register_access": Test(
            partial(_access, bench), "Each bit takes or ignores writes as the map says."
        ),
    }


def _resets(bench: Any, draw: Draw) -> Iterator[dict[str, Any]]:
    words = filter(may_read, bench.wiring.register_map.words)
    if not any(has_reset(part) for word in words for part in word.parts):
        raise Skip("the map states no reset value that can be read")
    yield {REGISTER_TEST: "resets", "seed": draw.integer(0, 2**30), "stripe": 0}


def _access(bench: Any, draw: Draw) -> Iterator[dict[str, Any]]:
    registers = bench.wiring.register_map
    if not any(map(may_write, registers.words)):
        raise Skip("the map has no register that is safe to write and can be read")
    stripes = list(range(registers.word_bits.bit_length()))
    seed = draw.integer(0, 2**30)
    for stripe in [0] if draw.small or len(registers.words) > _MANY_WORDS else stripes:
        yield {REGISTER_TEST: "access", "seed": seed, "stripe": stripe}
    if flags_of(registers) and draw.once("clearing"):
        others = {n: each for n, each in bench.tests().items() if n not in register_tests(bench)}
        for task in bench.example_of(others):
            yield {REGISTER_TEST: "clearing", "operation": task}


async def run_register_test(
    host: Any, values: Mapping[str, Any], drive: Callable[[Any], Awaitable[Any]] | None = None
) -> None:
    """It starts and ends with a reset. `drive` carries out an operation of the bench's."""
    await host.reset()
    if drive and values[REGISTER_TEST] == "clearing":
        await check_clearing(host, partial(drive, values["operation"]))
        await host.reset()
        return
    trial = _Trial(host, int(values["seed"]))
    if values[REGISTER_TEST] == "resets":
        await trial.check_resets("after a reset")
        await trial.write(trial.planned(is_exercised, lambda part: ~(part.reset or 0)))
        await host.reset()
        await _Trial(host).check_resets("after it was written and a reset came")
    else:
        await trial.check_access(int(values["stripe"]))
        await host.reset()


async def check_reset_values(host: Any) -> None:
    if host.register_map is not None:
        await _Trial(host).check_resets("after a reset")


class _Write(NamedTuple):
    word: Word
    data: int
    strobes: int


class _Trial:
    """Writes a design's registers after a reset, and knows what they must then read."""

    def __init__(self, host: Any, seed: int = 0) -> None:
        self._host, self._random = host, random.Random(seed)
        self._map: RegisterMap = host.register_map
        self._words = list(filter(may_read, self._map.words))
        stated = {n: [part for part in n.parts if has_reset(part)] for n in self._words}
        self._value = {n: n.data({p: p.reset or 0 for p in parts}) for n, parts in stated.items()}
        self._known = {word: word.mask(*parts) for word, parts in stated.items()}

    async def check_resets(self, when: str) -> None:
        await self._check(has_reset, "register reset", when)

    async def check_access(self, stripe: int) -> None:
        """Over all stripes, any two bits of a word are written both alike and unlike."""
        await self._check(
            lambda n: is_steady(n) and n.access != "rw", "register reset", "after a reset"
        )
        for flip in (0, -1):
            writes = self.planned(is_probed, lambda part, flip=flip: part.idle ^ flip)  # type: ignore[misc]
            await self._write_and_check(writes, _still_at_reset)
        parts = dict.fromkeys(part for word in self._words for part in word.parts)
        pattern = {n: self._random.getrandbits(n.bits) ^ _stripes(n, stripe) for n in parts}
        self._random.seed(self._random.getrandbits(32) + stripe)
        order = {part.origin: self._random.random() for part in parts}
        # In one order and then in the other, or a write that lands twice might be written over
        for flip, direction in ((0, 1), (-1, -1)):
            writes = self.planned(is_exercised, lambda part, flip=flip: pattern[part] ^ flip)  # type: ignore[misc]
            writes.sort(key=lambda each: direction * order[each.word.parts[0].origin])
            await self._write_and_check(writes, is_steady)
        for lane in range(self._map.word_bits // 8 * self._map.strobes):
            writes = self.planned(_takes_any_byte, lambda part: ~self._held(part))
            await self._write_and_check([n._replace(strobes=1 << lane) for n in writes], is_steady)

    def planned(self, chosen: Callable[[Part], bool], value: Callable[[Part], int]) -> list[_Write]:
        """A write of each word that has a chosen field. Its other fields stay as they are."""
        words = [n for n in self._words if may_write(n) and any(map(chosen, n.parts))]
        parts = dict.fromkeys(part for word in words for part in word.parts)
        values = {n: self._legal(n, value(n)) if chosen(n) else self._kept(n) for n in parts}
        return [_Write(n, n.data({p: values[p] for p in n.parts}), n.strobes()) for n in words]

    def _legal(self, part: Part, value: int) -> int:
        register = part.register
        if register.fields or part.access != "rw":
            return value
        if len(register.values):
            return int(self._random.choice(register.values))
        if register.range is None:
            return value
        lowest, highest = map(int, register.range)
        return self._random.choice((lowest, highest, self._random.randint(lowest, highest)))

    def _held(self, part: Part) -> int:
        words = self._map.words_of(part)
        shares = (n.taken(self._value.get(n, 0), part.origin + part.lsb) for n in words)
        return sum(shares) & part.ones

    def _kept(self, part: Part) -> int:
        return self._held(part) if part.access == "rw" and is_steady(part) else part.idle

    async def write(self, writes: Sequence[_Write]) -> None:
        if not writes:
            return
        sent = [(each.word.address, each.data, each.strobes) for each in writes]
        for (word, data, strobes), response in zip(
            writes, await self._host.bus_write(sent), strict=True
        ):
            lanes = sum(0xFF << 8 * n for n in range(word.bits // 8) if strobes >> n & 1)
            if word.mask(*(n for n in word.parts if n.access not in READ_ONLY)) & lanes:
                self._host.require_okay(response, f"the write to {_label(word)}")
            for part in word.parts:
                effect, mask = EFFECTS[part.access], word.mask(part) & lanes
                old = self._value[word]
                self._value[word] = old & ~mask | effect(old, data) & mask
                self._known[word] |= ~(effect(0, data) ^ effect(-1, data)) & mask

    async def _write_and_check(self, writes: list[_Write], seen: Callable[[Part], bool]) -> None:
        if writes:
            await self.write(writes)
            await self._check(seen, "register access", "", writes)

    async def _check(
        self, seen: Callable[[Part], bool], kind: str, when: str, writes: Sequence[_Write] = ()
    ) -> None:
        """Bits whose value is not known yet are learnt."""
        masks = {n: mask for n in self._words if (mask := n.mask(*filter(seen, n.parts)))}
        replies = await self._host.bus_read([word.address for word in masks]) if masks else []
        actual, expected = [], []
        for (word, mask), (data, response) in zip(masks.items(), replies, strict=True):
            self._host.require_okay(response, f"the read of {_label(word)}")
            compared = mask & self._known[word]
            if wrong := (data ^ self._value[word]) & compared:
                part = next(n for n in word.parts if seen(n) and word.mask(n) & wrong)
                lines = self._described(word, part, data, when)
                self._host.subject = part.name.partition("[")[0].partition(".")[0]
                self._host.fail(kind, *lines, *await self._cause(word, part, data, writes))
            if compared:
                actual.append(data & compared)
                expected.append(self._value[word] & compared)
            cleared = word.mask(*(each for each in word.parts if each.access == "rc"))
            self._value[word] = (self._value[word] & ~mask | data & mask) & ~cleared
            self._known[word] |= mask
        if actual:
            self._host.compare("registers", self._bytes(actual), self._bytes(expected))

    def _bytes(self, words: Iterable[int]) -> Any:
        size = self._map.word_bits // 8
        return np.frombuffer(b"".join(each.to_bytes(size, "little") for each in words), np.uint8)

    def _described(self, word: Word, part: Part, data: int, when: str) -> list[str]:
        mask = word.mask(part)
        low = (mask & -mask).bit_length() - 1
        first = 8 * word.address + low - part.origin - part.lsb
        name = part.name
        if mask.bit_count() < part.bits:
            name = f"bits {first + mask.bit_count() - 1}:{first} of {name}"
        wanted = (self._value[word] & self._known[word] | data & ~self._known[word]) & mask
        told = f"{name} at {word.address:#x} ({part.access}) reads {(data & mask) >> low:#x}"
        lines = [f"{told} {when}".strip() + f", expected {wanted >> low:#x}"]
        if part.volatile:
            lines.append("if the design changes it before any start, state no reset value for it")
        return lines

    async def _cause(
        self, word: Word, part: Part, data: int, writes: Sequence[_Write]
    ) -> list[str]:
        """Looks for another word whose write changes this field, by making each again."""
        mask, own = word.mask(part), [each for each in writes if each.word is word]

        async def after(*again: _Write) -> int:
            if again:
                await self._host.bus_write([(n.word.address, n.data, n.strobes) for n in again])
            return int((await self._host.bus_read([word.address]))[0][0]) & mask

        lines = [
            f"{each.data:#x} was written to {word.address:#x}"
            + f", with the strobes {each.strobes:#b}" * (each.strobes != word.strobes())
            for each in own
        ]
        if writes and part.access != "rc" and await after() != data & mask:
            return [*lines, "it changes from one read to the next; if it should, mark it volatile"]
        if own and part.access == "rw" and (before := await after(*own)) != data & mask:
            for other in (each for each in writes if each.word is not word):
                if await after(other) != before:
                    return [*lines, f"the write to {_label(other.word)} changes it too"]
        if writes and part.access != "rw":
            lines.append("if it follows another register or the design's state, mark it volatile")
        return lines


def _still_at_reset(part: Part) -> bool:
    return has_reset(part) and (is_probed(part) or is_steady(part))


def _takes_any_byte(part: Part) -> bool:
    limited = part.register.range is not None or len(part.register.values)
    return is_exercised(part) and not limited


def _stripes(part: Part, stripe: int) -> int:
    """Runs of 2^(stripe - 1) ones and zeros, along the word."""
    start = part.origin + part.lsb
    return sum((2 * (start + n) >> stripe & 1) << n for n in range(part.bits))


def _label(word: Word) -> str:
    names = dict.fromkeys(each.name.partition(".")[0] for each in word.parts)
    return f"{' and '.join(names)} at {word.address:#x}"
