"""Reads .tflite files. Importing any module in here needs LiteRT, which has their schema."""

from importlib.util import find_spec

from npu_models.numerics.errors import MissingPackageError, ModelError

HOW_TO_GET_LITERT = (
    "reading a .tflite file needs LiteRT, which this Python lacks; run `pip install "
    "ai-edge-litert`, which has wheels for Python 3.11 to 3.14 on Linux with glibc 2.27 or later"
)


def is_readable() -> bool:
    return find_spec("ai_edge_litert") is not None


def require_tflite(content: bytes) -> None:
    if not content:
        raise ModelError("the file is empty; copy or convert the model again")
    if content[4:8] != b"TFL3":
        raise ModelError("this is not a TensorFlow Lite model, nor TOSA; convert it to either")
    if not is_readable():
        raise MissingPackageError(HOW_TO_GET_LITERT)
