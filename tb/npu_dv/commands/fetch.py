"""Download the MLPerf Tiny models, each from a pinned address and checked against its hash."""

import argparse
import hashlib
import urllib.request
from http.client import HTTPException
from pathlib import Path

from npu_dv.inference.mlperf_tiny import MODELS, SOURCE
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import ToolError, UsageError
from npu_dv.kit.run import console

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
