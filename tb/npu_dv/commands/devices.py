"""Finds the NPU on which a command's arguments ask for a model to run."""

import argparse

from npu_dv.commands import options
from npu_dv.inference.device import Device
from npu_dv.kit.core.errors import UsageError
from npu_dv.npu.graph_run import OurNpu

LATENCY = 20


def add_device(parser: argparse.ArgumentParser) -> None:
    about = "npu_top on its streams (the default), or behind its registers and DMA"
    parser.add_argument("--block", choices=("top", "soc"), help=about)
    options.add_design(parser)


def add_memory_latency(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--memory-latency",
        type=options.whole_number(1, 10_000),
        metavar="CYCLES",
        help=f"from a request to its response, with --block soc or --design (default: {LATENCY})",
    )


def device_of(arguments: argparse.Namespace) -> Device:
    given = getattr(arguments, "memory_latency", None)
    latency = given or LATENCY
    if arguments.design:
        raise UsageError("--design cannot run a model yet")
    config = options.npu_config(arguments.params)
    if arguments.block == "soc":
        raise UsageError(f"--block soc cannot run a model yet, at a latency of {latency} or any")
    if given:
        raise UsageError("npu_top has no memory port; give --memory-latency with --block soc")
    return OurNpu(config)
