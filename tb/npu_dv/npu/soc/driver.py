"""Starts npu_soc on one program, waits for it, and scores how it ended."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from npu_dv.kit.bench.host import Host
from npu_dv.kit.ports.host.region import Region
from npu_dv.npu.soc.registers import ADDRESS_END, BURST_WORDS, Ending
from npu_dv.npu.soc.results import score_results
from npu_dv.npu.soc.scenario import Run
from npu_dv.npu.top.inference import name_in
from npu_models.numerics.arrays import Array

SLVERR = 2


@dataclass(frozen=True)
class Ended:
    run: Run
    ending: int
    words: Array  # [word, byte] of the result buffer, as the design wrote them
    cycles: int  # from the start write to the interrupt
    program_address: int
    result_address: int


async def play(host: Host, run: Run) -> Ended:
    options = run.options
    program = host.place("the program", run.image)
    # Whatever its capacity is said to be, the buffer ends with the last word that may be written.
    room = max(1, min(run.capacity, len(run.expected)))
    results = host.reserve("the results", (room, run.word_bytes), np.int8)
    _plant_faults(host, program, run.bad_read, options.response)
    _plant_faults(host, results, run.bad_write, options.response)
    if run.is_unaligned:
        host.release(program)

    settings = {
        "program_address": program.address + options.program_offset,
        "result_address": results.address + options.result_offset,
        "program_words": run.words,
        "result_capacity": run.capacity,
        "cycle_limit": options.cycle_limit,
    }
    await host.write(**settings, interrupt_enable=int(not options.polled))
    began = host.cycle
    await host.write(control={"start": 1})
    if options.meddling:
        await _meddle(host, run, settings)
    if options.abort_after is not None:
        await host.idle(options.abort_after)
        await host.write(control={"abort": 1})
    await (host.poll("status.done", 1) if options.polled else host.wait_for_interrupt())
    cycles, landed = host.signalled - began, host.written(results).all(axis=1)
    # Before any register is read, as that would give a late write its time
    words = np.zeros(results.shape, np.int8)
    words[landed] = host.fetch(results[landed])
    if not run.is_unaligned:
        host.release(program)

    ending = await host.read("status.ending")
    count = run.capacity - await host.read("result_room")
    score_results(host, run, results, words, landed)
    _judge_ending(host, run, ending, count, cycles)
    _require_landed(host, run, results, landed, count)
    await _judge_cycles_left(host, run, ending, count, cycles)
    await _acknowledge(host, run, ending)
    return Ended(run, ending, words[:count], cycles, program.address, results.address)


async def probe_unmapped(host: Host, addresses: Sequence[int]) -> None:
    """Each access gets SLVERR, and changes no register."""
    every = range(0, ADDRESS_END, 4)
    before = await host.bus_read(every)
    writes = await host.bus_write([(each, 2**32 - 1, 0xF) for each in addresses])
    host.compare("the responses to writes", writes, [SLVERR] * len(addresses))
    host.compare("the reads", await host.bus_read(addresses), [(0, SLVERR)] * len(addresses))
    host.compare("the registers", await host.bus_read(every), before)


def _plant_faults(host: Host, region: Region, word: int | None, response: str) -> None:
    """A later burst gets the other response, which must not replace the first."""
    other = "DECERR" if response == "SLVERR" else "SLVERR"
    for place, given in () if word is None else ((word, response), (word + BURST_WORDS, other)):
        if place < region.shape[0]:
            host.fault(region[place], given)


async def _meddle(host: Host, run: Run, settings: dict[str, int]) -> None:
    """Neither new settings nor another start may disturb a run."""
    await host.write(**dict.fromkeys(settings, 1))
    if run.waits_for_abort:
        await host.write(control={"start": 1}, status={"done": 1})
        await _require_status(host, "during the run", busy=1, done=0, ending=Ending.NONE)


def _judge_ending(host: Host, run: Run, ending: int, count: int, cycles: int) -> None:
    allowed, name = run.endings(count, cycles), name_in(Ending, ending)
    if ending not in allowed:
        expected = " or ".join(each.name for each in allowed) or "it to go on"
        host.fail(
            "wrong ending", f"the run ended as {name}, after {cycles} cycles; expected {expected}"
        )
    if count not in (counts := allowed[Ending(ending)]):
        expected = f"{'at most ' * (len(counts) != 1)}{counts.stop - 1}"
        host.fail(
            "wrong count",
            f"result_room says that {count} words were written, in a run that ended as {name}; "
            f"expected {expected}",
        )


def _require_landed(host: Host, run: Run, results: Region, landed: Array, count: int) -> None:
    numbers = np.arange(len(landed))
    if landed[count:].any():
        host.fail("wrong count", f"result_room says {count} words, and more have been written")
    missing = (numbers < count) & ~landed
    if run.bad_write is not None:  # all of a burst that failed may be lost
        missing &= (numbers <= run.bad_write - BURST_WORDS) | (
            numbers >= run.bad_write + 2 * BURST_WORDS
        )
    if missing.any():
        word = int(missing.argmax())
        host.fail(
            "early done",
            f"word {word} of {count} of the results, at {results[word].address:#x}, "
            "had not been written when the run was said to be done",
        )


async def _judge_cycles_left(host: Host, run: Run, ending: int, count: int, cycles: int) -> None:
    """Each result word takes a cycle at least."""
    limit, left = run.options.cycle_limit, await host.read("cycles_left")
    most = 0 if ending == Ending.TIMED_OUT else max(0, limit - count)
    if not (least := max(0, limit - cycles)) <= left <= most:
        host.fail(
            "wrong cycles_left",
            f"cycles_left is {left} of {limit} after {cycles} cycles; expected {least} to {most}",
        )


async def _acknowledge(host: Host, run: Run, ending: int) -> None:
    if run.options.polled:
        _require_interrupt(host, False, "while it is disabled")
        await host.write(control={"abort": 1}, status={"done": 0}, interrupt_enable=1)
        await host.wait_for_interrupt()
    await _require_status(host, "after the run", busy=0, done=1, ending=ending)
    _require_interrupt(host, True, "before it is acknowledged")
    if run.options.acknowledged:
        await host.write(status={"done": 1})
        await _require_status(host, "once acknowledged", busy=0, done=0, ending=ending)
        _require_interrupt(host, False, "once acknowledged")


async def _require_status(host: Host, when: str, *, busy: int, done: int, ending: int) -> None:
    expected, status = busy | done << 1 | ending << 4, await host.read("status")
    if status != expected:
        host.fail("wrong status", f"status is {status:#04x} {when}; expected {expected:#04x}")


def _require_interrupt(host: Host, level: bool, when: str) -> None:
    if host.interrupted() != level:
        host.fail("wrong interrupt", f"the interrupt is {'low' if level else 'high'} {when}")
