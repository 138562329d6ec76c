"""A model's outputs and cycles, read from what crossed npu_top's streams."""

from dataclasses import dataclass

import numpy as np

from npu_dv.axis.link import Exchange
from npu_dv.benches.inference import reply_fields
from npu_dv.scoreboard import Scoreboard
from npu_models import Program
from npu_models.compiler.packets import Opcode
from npu_models.reference.checks import Array


@dataclass(frozen=True)
class ModelRecord:
    """Holds the inferences that ran to their END, in order."""

    outputs: tuple[Array, ...]  # each [inference, ...]
    cycles: Array  # [inference]
    layer_cycles: Array  # [inference, layer]
    mismatches: Array  # [layer]
    stopped_layer: int | None  # where the next inference ended early, if one did


def record_model(program: Program, board: Scoreboard, exchange: Exchange) -> ModelRecord:
    graph, packets = program.graph, program.packets
    tensors: dict[int, list[Array]] = {tensor: [] for tensor in graph.outputs}
    mismatches = np.zeros(len(graph.layers), np.int64)
    ends: list[int] = []
    stopped_layer = None
    comparisons = board.comparisons()
    for reply in comparisons:
        if not len(reply.beats) or reply.wrong_beats.any():
            break
        packet = packets[reply_fields(reply.actual)["command"]]
        if packet.opcode is Opcode.END:
            ends.append(int(reply.beats.cycle[0]))
        elif packet.opcode is Opcode.STORE:
            data = next(comparisons)
            if packet.layer is not None:
                mismatches[packet.layer] += np.count_nonzero(data.wrong_lanes)
            if packet.tensor in tensors:
                tensors[packet.tensor].append(data.actual.astype(np.int8))
        else:
            stopped_layer = packet.layer
            break

    # A command's first beat is accepted only once the command before it has finished.
    done = len(ends)
    starts = exchange.packet_starts[: done * len(packets)].reshape(done, len(packets))
    durations = np.diff(starts, axis=1, append=np.array(ends, np.int64)[:, None] + 1)
    layer_cycles = np.zeros((done, len(graph.layers)), np.int64)
    for number, packet in enumerate(packets):
        if packet.layer is not None and packet.opcode is not Opcode.STORE:
            layer_cycles[:, packet.layer] += durations[:, number]
    counted = [not packet.only_for_checking for packet in packets]
    outputs = tuple(
        np.array(tensors[tensor][:done], np.int8).reshape(done, *graph.shapes[tensor])
        for tensor in graph.outputs
    )
    return ModelRecord(
        outputs, durations[:, counted].sum(axis=1), layer_cycles, mismatches, stopped_layer
    )
