"""What the soc bench must have seen, and the code that it cannot reach."""

from collections.abc import Sequence

import numpy as np

from npu_dv.kit.bench.waiver import Waiver
from npu_dv.kit.check.bins import Bins
from npu_dv.npu.soc.driver import Ended
from npu_dv.npu.soc.registers import BURST_WORDS, Ending

WAIVERS = (
    *(
        Waiver(
            kind,
            module=r"(?!npu_soc).*",
            covered_by="top",
            reason="npu_top and its cells have benches of their own",
        )
        for kind in ("line", "branch", "toggle")
    ),
    Waiver(
        "toggle",
        r"m_axi_(a[rw](id|size|burst|cache|prot)|wstrb|[br]ready)\b",
        module="npu_soc",
        reason="Every burst is of one kind, and every response is taken at once",
    ),
    Waiver(
        "toggle",
        r"((m_axi_)?a[rw]addr|address)(_o)?\[[012]\]|((m_axi_)?a[rw]len|length)(_o)?\[[4-7]\]",
        module="npu_soc.*",
        reason="A burst starts on a word, and has at most 16",
    ),
)
STOPS = (Ending.ABORTED, Ending.TIMED_OUT, Ending.NO_END, Ending.RESULT_FULL)


def sample_runs(bins: Bins, runs: Sequence[Ended]) -> None:
    endings = np.array([each.ending for each in runs], int)
    counts = np.array([len(each.words) for each in runs], int)
    for ending in list(Ending)[1:]:
        bins.flag(f"ending.{ending.name}", endings == ending)
    for ending in STOPS:
        bins.flag(f"stop.{ending.name}.before_results", (endings == ending) & (counts == 0))
        bins.flag(f"stop.{ending.name}.among_results", (endings == ending) & (counts > 0))
    for ending in (Ending.ABORTED, Ending.TIMED_OUT):
        hits = [each.ending == ending and each.run.options.endless for each in runs]
        bins.flag(f"stop.{ending.name}.endless", hits)

    good = [each for each in runs if each.ending == Ending.FINISHED]
    bins.flag("capacity.just_enough", [len(each.words) == each.run.capacity for each in good])
    bins.flag(
        "capacity.one_short", [each.run.capacity == len(each.run.expected) - 1 for each in runs]
    )
    for name in ("polled", "meddling", "padding", "spare_words"):
        bins.flag(f"driver.{name}", [bool(getattr(each.run.options, name)) for each in good])
    bins.flag("driver.unacknowledged", [not each.run.options.acknowledged for each in good])
    _sample_buffers(bins, "program", [(n.program_address, *n.run.image.shape) for n in good])
    _sample_buffers(bins, "results", [(n.result_address, *n.words.shape) for n in good])


def _sample_buffers(bins: Bins, name: str, buffers: Sequence[tuple[int, ...]]) -> None:
    """Each is an address, its words, and the bytes of a word."""
    firsts = [address // size % BURST_WORDS for address, _, size in buffers]
    bins.point(f"{name}.first_word", firsts, range(BURST_WORDS))
    for told, bits in (("4_KiB", 12), ("4_GiB", 32)):
        hits = [n >> bits != n + words * size - 1 >> bits for n, words, size in buffers]
        bins.flag(f"{name}.across_{told}", hits)
