"""Fetch the simulators now, rather than on first use."""

import argparse

from npu_dv.commands import doctor
from npu_dv.sim.embedding import embedding_environment
from npu_dv.sim.toolchain import toolchain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def main(arguments: argparse.Namespace) -> int:
    toolchain()
    embedding_environment()
    return doctor.main(arguments)
