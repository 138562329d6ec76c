"""Say how large the cache of builds is, or empty it."""

import argparse

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.run import console
from npu_dv.kit.sim import cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "remove every build that no run is using; the fetched tools stay"
    parser.add_argument("--clear", action="store_true", help=about)


def main(arguments: argparse.Namespace) -> int:
    limit = cache.limit()
    try:
        if arguments.clear:
            cache.clear()
    except OSError as error:
        raise ToolError(f"{error.filename}: {error.strerror}; cannot empty the cache") from error
    sizes = cache.sizes()
    console.say(
        f"{paths.cache_folder()}: {sum(sizes.values()) / 2**20:,.0f} MiB in {len(sizes)} entries"
        + ", which are in use" * bool(arguments.clear and sizes)
        + f"; the limit is {limit / 2**20:,.0f} MiB, and {cache.LIMIT_VARIABLE} sets it"
    )
    return 0
