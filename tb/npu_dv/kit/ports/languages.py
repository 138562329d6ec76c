"""Reads a design in whichever language it is written."""

from npu_dv.kit.ports.design import VHDL, Design
from npu_dv.kit.ports.elaboration import Elaboration
from npu_dv.kit.ports.vhdl.elaboration import VhdlElaboration


def elaborate(design: Design) -> Elaboration:
    return VhdlElaboration(design) if design.language == VHDL else Elaboration(design)
