"""A folder of models as tests of the top bench."""

from pathlib import Path

from npu_dv.errors import UsageError
from npu_dv.graph_run import graph_jobs
from npu_dv.job import Job
from npu_dv.model_run import Plan
from npu_dv.tensor_files import random_inputs, read_inputs
from npu_models import Graph, NpuConfig
from npu_models.frontends import naming, read_model

PREFIX = "model."
MOST_INFERENCES = 4
STALL = 0.1


def model_jobs(folder: Path, config: NpuConfig, seed: int) -> list[Job]:
    """NAME.npz beside NAME.tflite gives its inputs; without one they are drawn from the seed."""
    files = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() == ".tflite")
    if not files:
        raise UsageError(f"{folder}: no .tflite file is there; MODELS names a folder with some")
    jobs = []
    for path in files:
        model, stored = read_model(path, config), path.with_suffix(".npz")
        with naming(path):
            plan = Plan(model, config)
            plan.require_runnable(allow_host=False)
            inputs = (
                read_inputs(stored, model)[0] if stored.exists() else random_inputs(model, seed)
            )
            values = {
                p.tensor: x[:MOST_INFERENCES] for p, x in zip(model.inputs, inputs, strict=True)
            }
            for stage in plan.stages:
                if isinstance(stage, Graph):
                    given = [values[each.tensor] for each in stage.inputs]
                    name = PREFIX + ".".join(path.relative_to(folder).with_suffix("").parts)
                    (job, *_) = graph_jobs(stage, given, config, STALL, seed, 1, name)
                    jobs.append(job)
                    break
                assert stage.convert is not None
                values[stage.outputs[0]] = stage.convert(values[stage.inputs[0]])
    return jobs
