"""Download the MLPerf Tiny models, each from a pinned address and checked against its hash."""

import argparse
import hashlib
import urllib.request
from http.client import HTTPException
from pathlib import Path

from npu_dv import paths
from npu_dv.errors import ToolError, UsageError
from npu_dv.report import console

SOURCE = "https://raw.githubusercontent.com/mlcommons/tiny/1afd2c9820f795965a6134facd0b4dfae41ef23f"
# The benchmark, the file and its SHA-256
MODELS = (
    (
        "keyword_spotting",
        "kws_ref_model.tflite",
        "aeea436800704fce17b17292e4412630ad856e9d777c044c64ef748a880bd0ae",
    ),
    (
        "visual_wake_words",
        "vww_96_int8.tflite",
        "597a384c8c2c8a1276f04702f25013b7838f2f814f1ca7c174d295b73e3d6b7b",
    ),
    (
        "image_classification",
        "pretrainedResnet_quant.tflite",
        "3c002613d1b2475eb51dd78dfb85a546c8ae658dee71cf6ade43b022fe205415",
    ),
    (
        "image_classification",
        "pretrainedResnet_large_int8.tflite",
        "dc27dcd823f5665533352f7da516b0c9bc6f089914b8283782e55961b3423fcf",
    ),
    (
        "anomaly_detection",
        "ad01_int8.tflite",
        "87cf24194ef93d1d9b11a591d805526b98008e351655d29883c825c9c106ba24",
    ),
    (
        "streaming_wakeword",
        "str_ww_ref_model.tflite",
        "3af8550895ba7d5c584277102b5075c52dcfa63ba9d2b2240f37c4e6abd5dd2b",
    ),
)
LARGEST_MODEL, SECONDS = 16 << 20, 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "where to put them (default: mlperf_tiny)"
    parser.add_argument("folder", type=Path, nargs="?", default=Path("mlperf_tiny"), help=about)
    about = "a mirror of the mlcommons/tiny repository's files"
    parser.add_argument("--source", default=SOURCE, metavar="URL", help=about)


def main(arguments: argparse.Namespace) -> int:
    if not arguments.source.startswith(("http://", "https://")):
        raise UsageError(f"--source {arguments.source}: give an http:// or https:// address")
    for benchmark, name, digest in MODELS:
        path = arguments.folder / name
        paths.require_writable(path)
        if not path.exists():
            folder = f"{arguments.source.rstrip('/')}/benchmark/training/{benchmark}/trained_models"
            content = _download(f"{folder}/{name}", digest)
            with paths.written_whole(path) as scratch:
                scratch.write_bytes(content)
        elif hashlib.sha256(path.read_bytes()).hexdigest() != digest:
            raise UsageError(f"{path}: it is not the pinned model; move it, or give another folder")
        console.say(str(path))
    console.say("MLCommons publishes them under Apache-2.0, and the anomaly detector under MIT.")
    return 0


def _download(address: str, digest: str) -> bytes:
    remedy = "try again, or give a mirror with --source"
    try:
        with urllib.request.urlopen(address, timeout=SECONDS) as reply:
            content: bytes = reply.read(LARGEST_MODEL)
    except (OSError, HTTPException, ValueError) as error:
        raise ToolError(f"{address}: {getattr(error, 'reason', error)}; {remedy}") from error
    if hashlib.sha256(content).hexdigest() != digest:
        raise ToolError(f"{address}: what came does not have the pinned hash; {remedy}")
    return content
