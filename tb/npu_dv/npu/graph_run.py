"""Runs a graph on the RTL and scores every layer against the reference."""

from collections.abc import Callable, Sequence

import numpy as np

from npu_dv.inference.device import GraphRun
from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.bench.job import Job
from npu_dv.kit.ports.traffic import Traffic
from npu_dv.kit.run.follow_up import follow_up
from npu_dv.kit.run.runner import Runner
from npu_dv.npu.benches import job_of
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
) -> list[Job]:
    """Shares the inferences out. Raises ModelError if the graph does not fit the NPU."""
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
            phases.append(Phase((operation,), Traffic.random(stall, seed + start)))
        jobs.append(job_of(Case("top", name, seed + first, tuple(phases), config), record=True))
    return jobs


def run_jobs(jobs: list[Job], runner: Runner, advance: Callable[[int], None]) -> GraphRun:
    """Raises ModelError if the model overflows, in the RTL and in the reference alike."""
    results = sorted(runner.run(jobs, advance), key=lambda result: result.job.seed)
    results = follow_up(results, runner)
    graph = jobs[0].case().phases[0].operations[0].operator.graph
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
    complete = done == sum(len(phase.operations[0].inputs[0]) for phase in phases)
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
        jobs = graph_jobs(graph, inputs, self.config, stall, seed, runner.executor.slots, name)
        return run_jobs(jobs, runner, advance)
