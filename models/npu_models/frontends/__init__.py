"""Readers that turn a model file into a Graph."""

import os
from pathlib import Path

from npu_models.errors import ModelError
from npu_models.graph import Graph

LARGEST_FILE = 512 << 20


def load_model(path: str | os.PathLike[str]) -> Graph:
    """Reads a .tflite file. Every ModelError names the file, the cause and the remedy."""
    # Imported here so that simulators, which never read models, start without the schema.
    from npu_models.frontends.tflite import read_tflite

    try:
        with Path(path).open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise ModelError(
                f"it is over the limit of {LARGEST_FILE >> 20} MiB; use a smaller model"
            )
        return read_tflite(content)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}; give the path of a .tflite file") from error
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
