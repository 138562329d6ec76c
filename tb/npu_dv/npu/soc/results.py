"""Scores the words of a result buffer, and takes its tensors out."""

from collections.abc import Iterator

import numpy as np

from npu_dv.kit.bench.host import Host
from npu_dv.kit.check.comparison import Expected
from npu_dv.kit.ports.host.region import Region
from npu_dv.npu.soc.programs import Answer
from npu_dv.npu.soc.scenario import Run
from npu_dv.npu.top.inference import render_reply
from npu_models.numerics.arrays import Array


def spans(run: Run) -> Iterator[tuple[Answer, int, slice]]:
    """Each answer, with the number of its first word, and the words of its tensor."""
    first = 0
    for answer in run.answers:
        yield answer, first, slice(first + 1, first + answer.size)
        first += answer.size


def score_results(host: Host, run: Run, results: Region, words: Array, landed: Array) -> None:
    """Only words that have `landed` count. A wrong one is told as part of its reply or tensor."""
    expected = run.expected[: len(words)]
    numbers = np.flatnonzero(landed[: len(expected)])
    if np.array_equal(words[numbers], expected[numbers]):
        host.compare("the results", words[numbers], expected[numbers])
        return
    wrong = np.zeros(run.expected.shape, bool)
    wrong[numbers] = words[numbers] != expected[numbers]
    for answer, first, span in spans(run):
        if wrong[first].any():
            host.fail(
                "wrong reply",
                f"word {first} of the results, at {results[first].address:#x}, is wrong",
                f"  expected {_told(expected[first])}",
                f"  got      {_told(words[first])}",
            )
        if answer.tensor and wrong[span].any():
            _score_tensor(host, answer.tensor, results[span], landed[span])
            if (stale := np.argwhere(wrong[span] & (answer.tensor.places < 0))).size:
                address = results[span][tuple(stale[0])].address
                line = (
                    f"{answer.tensor.name}: the byte at {address:#x} is no value, and is not zero"
                )
                host.fail("stale byte", line)


def _told(word: Array) -> str:
    return f"{render_reply(word[:8])}: {word.tobytes().hex(' ')}"


def _score_tensor(host: Host, tensor: Expected, words: Region, landed: Array) -> None:
    """A band, or a run that was cut short, has only some of the tensor's values."""
    places = tensor.places[: len(landed)]
    live = np.flatnonzero((places >= 0) & landed[:, None])
    if not live.size:
        return
    where, absent = np.full(tensor.values.size, live[0]), np.ones(tensor.values.size, bool)
    where[places.flat[live]], absent[places.flat[live]] = live, False
    view = words.reshape(-1)[where.reshape(tensor.values.shape)]
    expected = np.ma.array(tensor.values, mask=absent.reshape(view.shape))
    host.compare(tensor.name, view, expected, origin=tensor.origin, layer=tensor.layer)
