"""Proofs of the small cells and functions that our blocks share."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from npu_dv.kit.run.target import Target
from npu_dv.kit.signoff.formal import Proof

PROOFS = Path(__file__).resolve().parent / "proofs"
QUEUE_CHECKER = "prove_queue.sv"
# Of our cells and functions: the module that each needs, and what it shows
CELL_PROOFS = {
    "skid_buffer": ("npu_skid_buffer", "The skid buffer loses, repeats and reorders nothing"),
    "pipeline": ("npu_pipeline", "The pipeline, at 4 stages, loses, repeats and reorders nothing"),
    "rounding_shift": ("npu_pkg", "The rounding shift equals the specification for all inputs"),
    "clamp": ("npu_pkg", "The clamp equals the specification for all inputs"),
    "packet_number": ("npu_decoder", "A reply's packet number counts through all its 24 bits"),
    "bursts": ("npu_soc_bursts", "No burst of the DMA crosses 4 KiB, or outruns its words"),
    "dma": ("npu_soc", "The DMA holds each request until it is taken, and is quiet in reset"),
}


def cell_proof(name: str, target: Target) -> Proof:
    """`target` need only have the right sources."""
    design = replace(target.design, sources=(*target.design.sources, PROOFS / QUEUE_CHECKER))
    wrapper = (PROOFS / f"prove_{name}.sv").read_text()
    return Proof(
        name,
        CELL_PROOFS[name][1],
        replace(target, design=design),
        wrapper,
        checkers=(QUEUE_CHECKER,),
        about_control=name == "dma",
        freed=target.inner * (name == "dma"),
    )


def cell_proofs(targets: Collection[Target]) -> Iterator[Proof]:
    """Those of the cells that these designs use."""
    for name, (module, _) in CELL_PROOFS.items():
        users = (n for n in targets if module in {Path(each).stem for each in n.design.sources})
        yield from (cell_proof(name, each) for each in itertools.islice(users, 1))
