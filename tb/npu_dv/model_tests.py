"""A folder of models as tests of the top bench."""

from pathlib import Path

from npu_dv.errors import UsageError
from npu_dv.graph_run import graph_jobs
from npu_dv.job import Job
from npu_dv.model_run import Plan
from npu_dv.tensor_files import random_inputs, read_inputs
from npu_models import NpuConfig
from npu_models.frontends import naming, read_model

PREFIX = "model."
MOST_INFERENCES = 4
STALL = 0.1


def model_jobs(folder: Path, config: NpuConfig, seed: int) -> list[Job]:
    """NAME.npz beside a model gives its inputs; without one they are drawn from the seed."""
    files = sorted(
        path for path in folder.rglob("[!.]*") if path.suffix.lower() in (".tflite", ".tosa")
    )
    if not files:
        raise UsageError(
            f"{folder}: no .tflite file is there, nor .tosa; MODELS names a folder with some"
        )
    jobs = []
    for path in files:
        model, stored = read_model(path, config), path.with_suffix(".npz")
        with naming(path):
            plan = Plan(model, config)
            plan.require_runnable(allow_host=False)
            inputs = (
                read_inputs(stored, model)[0] if stored.exists() else random_inputs(model, seed)
            )
            given = plan.first_inputs([x[:MOST_INFERENCES] for x in inputs])
            name = PREFIX + ".".join(path.relative_to(folder).with_suffix("").parts)
            jobs.append(graph_jobs(plan.graphs[0], given, config, STALL, seed, 1, name)[0])
    return jobs
