"""Reads a design in whichever language it is written."""

from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.elaboration import Elaboration


def elaborate(design: Design) -> Elaboration:
    return Elaboration(design)
