"""Runs a model on the RTL and scores every layer against the reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from npu_dv.axis.traffic import Traffic
from npu_dv.benches.inference import Inference, program_of
from npu_dv.case import Case, Operation, Phase
from npu_dv.debug.follow_up import follow_up
from npu_dv.job import Job
from npu_dv.runner import Result, Runner
from npu_models import Graph, ModelError, NpuConfig, Program
from npu_models.reference.checks import Array, Shape

BEATS_PER_JOB = 1 << 20  # bounds a simulator's memory, however many inferences there are


@dataclass(frozen=True)
class LayerReport:
    op: str
    shape: Shape
    device: str
    macs: int
    cycles: int  # the mean over inferences
    mismatches: int


@dataclass(frozen=True)
class ModelRun:
    config: NpuConfig
    outputs: tuple[Array, ...] | None  # the RTL's, each [inference, ...]; None if it broke off
    cycles: list[int]
    layers: list[LayerReport]
    results: list[Result]

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results)

    def as_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "passed": self.passed,
            "mac_units": self.config.mac_units,
            "cycles": self.cycles,
            "layers": [vars(layer) for layer in self.layers],
        }


def random_inputs(graph: Graph, seed: int) -> list[Array]:
    rng = np.random.default_rng(seed)
    return [rng.integers(-128, 128, (1, *given.shape), np.int8) for given in graph.inputs]


def model_jobs(
    graph: Graph, inputs: Sequence[Array], config: NpuConfig, stall: float, seed: int, cores: int
) -> list[Job]:
    """Shares the inferences out. Raises ModelError if the model does not fit the NPU."""
    inference, count = Inference(graph), len(inputs[0])
    packets = program_of(inference, config).packets
    beats = sum(
        len(packet.beats) + (packet.image.words if packet.image else 0) for packet in packets
    )
    share = max(1, min(-(-count // cores), BEATS_PER_JOB // beats))
    jobs = []
    for start in range(0, count, share):
        operation = Operation(inference, tuple(x[start : start + share] for x in inputs))
        phase = Phase((operation,), Traffic.random(stall, seed + start))
        jobs.append(Job.of(Case("top", "model", seed + start, (phase,), config), record=True))
    return jobs


def run_jobs(jobs: list[Job], runner: Runner, advance: Callable[[int], None]) -> ModelRun:
    """Raises ModelError if the model overflows, in the RTL and in the reference alike."""
    results = []
    for result in runner.run(jobs):
        advance(len(_operation(result.job).inputs[0]))
        results.append(result)
    results = follow_up(sorted(results, key=lambda result: result.job.seed), runner)
    config = jobs[0].config
    program = program_of(_operation(jobs[0]).operator, config)
    records = [result.outcome.record for result in results if result.outcome.record]
    overflows = [record.stopped_layer for record in records if record.stopped_layer is not None]
    if overflows and all(result.passed for result in results):
        raise ModelError(
            f"{program.graph.label(overflows[0])} overflows int32, on the RTL and in the reference "
            "alike; requantize the model so that its biases and scales are smaller"
        )

    cycles = [int(count) for record in records for count in record.cycles]
    complete = len(cycles) == sum(len(_operation(job).inputs[0]) for job in jobs)
    outputs = tuple(map(np.concatenate, zip(*(record.outputs for record in records), strict=True)))
    nothing = np.zeros(len(program.graph.layers), np.int64)
    layer_cycles = sum((record.layer_cycles.sum(axis=0) for record in records), nothing)
    mismatches = sum((record.mismatches for record in records), nothing)
    layers = _layers(program, np.rint(layer_cycles / max(1, len(cycles))), mismatches)
    return ModelRun(config, outputs if complete else None, cycles, layers, results)


def _operation(job: Job) -> Operation:
    return job.case().phases[0].operations[0]


def _layers(program: Program, cycles: Array, mismatches: Array) -> list[LayerReport]:
    graph = program.graph
    return [
        LayerReport(
            layer.operator.name,
            graph.shapes[layer.output],
            program.devices[index],
            graph.macs(index),
            int(cycles[index]),
            int(mismatches[index]),
        )
        for index, layer in enumerate(graph.layers)
    ]
