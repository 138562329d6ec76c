"""A model's inputs and outputs as .npy and .npz files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from npu_dv import archive, paths
from npu_dv.errors import UsageError
from npu_models import Graph
from npu_models.reference.checks import Array


def read_inputs(path: Path, graph: Graph) -> tuple[list[Array], bool]:
    """Each input with a leading axis of inferences, and whether the file had that axis."""
    names = [f"input_{n}" for n in range(len(graph.inputs))]
    arrays = _arrays(path, names)
    if missing := [name for name in names if name not in arrays]:
        raise UsageError(
            f"{path}: it lacks {', '.join(missing)}; save the model's inputs with "
            f"np.savez(path, {', '.join(f'{name}=...' for name in names)})"
        )
    for name, given in zip(names, graph.inputs, strict=True):
        array = arrays[name]
        if array.dtype != np.int8:
            raise UsageError(
                f"{path}: {name} is {array.dtype}, but the model takes int8; quantize it with the "
                "input's scale and zero point, then save it as np.int8"
            )
        if array.shape != given.shape and (array.shape[1:] != given.shape or not array.size):
            raise UsageError(
                f"{path}: {name} has shape {array.shape}, but the model takes {given.shape}; give "
                "that shape, or one more leading axis for several inferences"
            )
    leading = {
        arrays[n].shape[: arrays[n].ndim - len(i.shape)]
        for n, i in zip(names, graph.inputs, strict=True)
    }
    if len(leading) > 1:
        raise UsageError(
            f"{path}: its inputs hold different numbers of inferences; make them equal"
        )
    batches = [arrays[n].reshape(-1, *i.shape) for n, i in zip(names, graph.inputs, strict=True)]
    return batches, leading != {()}


def _arrays(path: Path, names: list[str]) -> dict[str, Array]:
    try:
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
        if is_archive:
            return archive.read_arrays(path, names)
        return {names[0]: np.asarray(np.lib.format.open_memmap(path, mode="r"))}
    except archive.UNREADABLE as error:
        cause = error.strerror if isinstance(error, OSError) else None
        raise UsageError(
            f"{path}: {cause or 'it is not a whole .npy or .npz file of numbers'}; "
            "save the input with np.save or np.savez"
        ) from error


def write_outputs(path: Path, outputs: Sequence[Array]) -> None:
    with paths.written_whole(path) as scratch, scratch.open("wb") as file:
        named: dict[str, Any] = {f"output_{n}": x for n, x in enumerate(outputs)}
        np.savez(file, **named)
