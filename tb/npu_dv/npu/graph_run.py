"""Runs a graph on the RTL and scores every layer against the reference."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from npu_dv.inference.device import GraphRun
from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.task import Task
from npu_dv.kit.ports.traffic import MemoryTraffic, Traffic
from npu_dv.kit.run.follow_up import follow_up
from npu_dv.kit.run.runner import Runner
from npu_dv.npu.benches import job_of
from npu_dv.npu.soc.scenario import Scenario
from npu_dv.npu.top.inference import Inference, program_of
from npu_dv.npu.top.model_record import joined_records
from npu_dv.operators.operation import Operation
from npu_models import Graph, ModelError, NpuConfig, compile_graph
from npu_models.compiler.bands import limits_of
from npu_models.graph.model import Model
from npu_models.numerics.arrays import Array

BEATS_PER_PHASE = 1 << 17  # bounds a simulator's memory, however many inferences there are
CYCLES_PER_JOB = (
    1 << 25
)  # roughly; it bounds what a lost worker, or a trace of a failure, must redo


def graph_jobs(
    graph: Graph,
    inputs: Sequence[Array],
    config: NpuConfig,
    stall: float,
    seed: int,
    cores: int,
    name: str = "model",
    latency: int | None = None,
) -> list[Job]:
    """Shares the inferences out: to npu_top or, with a memory's latency, to npu_soc.

    Raises ModelError if the graph does not fit the NPU.
    """
    inference, count = Inference(graph), len(inputs[0])
    program = program_of(inference, config)
    work = program.beats + sum(map(graph.macs, range(len(graph.layers)))) // config.mac_units
    share = max(1, min(-(-count // cores), CYCLES_PER_JOB // work))
    step, jobs = max(1, min(share, BEATS_PER_PHASE // program.beats)), []
    for first in range(0, count, share):
        end, phases = min(count, first + share), []
        for start in range(first, end, step):
            operation = Operation(
                inference, tuple(x[start : min(end, start + step)] for x in inputs)
            )
            phases.append(_phase(operation, stall, seed + start, latency))
        case = Case("top" if latency is None else "soc", name, seed + first, tuple(phases), config)
        jobs.append(job_of(case, record=True))
    return jobs


def _phase(model: Operation, stall: float, seed: int, latency: int | None) -> Phase:
    traffic = Traffic.random(stall, seed)
    if latency is None:
        return Phase((model,), traffic)
    task = Task({"scenario": Scenario(model, recorded=True)}, seed)
    return Phase((task,), replace(traffic, memory=MemoryTraffic(latency)))


def _model_of(phase: Phase) -> Operation:
    (operation,) = phase.operations
    return operation.values["scenario"].model if isinstance(operation, Task) else operation


def run_jobs(jobs: list[Job], runner: Runner, advance: Callable[[int], None]) -> GraphRun:
    """Raises ModelError if the model overflows, in the RTL and in the reference alike."""
    results = sorted(runner.run(jobs, advance), key=lambda result: result.job.seed)
    results = follow_up(results, runner)
    graph = _model_of(jobs[0].case().phases[0]).operator.graph
    records = [record for result in results for record in result.outcome.records]
    layers = len(graph.layers)
    if not records:
        return GraphRun(None, [], np.zeros(layers), np.zeros(layers), results, None)
    whole = joined_records(records)
    if whole.stopped_layer is not None and all(result.passed for result in results):
        raise ModelError(
            f"{graph.label(whole.stopped_layer)} overflows int32, on the RTL and in the "
            "reference alike; requantize the model so that its biases and scales are smaller"
        )
    phases, done = (phase for job in jobs for phase in job.case().phases), len(whole.cycles)
    complete = done == sum(len(_model_of(phase).inputs[0]) for phase in phases)
    return GraphRun(
        whole.outputs if complete else None,
        whole.cycles.tolist(),
        np.rint(whole.layer_cycles.sum(axis=0) / max(1, done)),
        whole.mismatches,
        results,
        None if whole.uses is None else whole.uses / max(1, done),
    )


class OurNpu:
    """npu_top, as a Device."""

    latency: int | None = None

    def __init__(self, config: NpuConfig | None = None) -> None:
        self.config = config or NpuConfig()
        self.mac_units, self.limits = self.config.mac_units, limits_of(self.config)

    def fitted(self, model: Model) -> Model:
        return model

    def devices(self, graph: Graph) -> Sequence[str]:
        return compile_graph(graph, self.config, store_layers=True).devices

    def run(
        self,
        graph: Graph,
        inputs: Sequence[Array],
        runner: Runner,
        *,
        stall: float,
        seed: int,
        name: str,
        advance: Callable[[int], None],
    ) -> GraphRun:
        cores = runner.executor.slots
        jobs = graph_jobs(graph, inputs, self.config, stall, seed, cores, name, self.latency)
        return run_jobs(jobs, runner, advance)


class OurSoc(OurNpu):
    """npu_soc, on a memory that responds after `latency` cycles."""

    def __init__(self, config: NpuConfig | None = None, latency: int = 20) -> None:
        super().__init__(config)
        self.latency = latency
