"""A file for each simulator, which is found by itself. docs/simulators.md says how to add one."""

import importlib
import pkgutil

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.sim.simulator import Simulator


def _found() -> list[Simulator]:
    modules = [
        importlib.import_module(f"{__name__}.{each.name}")
        for each in pkgutil.iter_modules(__path__)
    ]
    return [
        kind()
        for module in modules
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, Simulator)
        if kind.__module__ == module.__name__
    ]


SIMULATORS = {each.name: each for each in sorted(_found(), key=lambda each: each.rank)}


def simulator_named(name: str) -> Simulator:
    if name not in SIMULATORS:
        raise UsageError(f"unknown simulator {name!r}; SIM is one of {', '.join(SIMULATORS)}")
    return SIMULATORS[name]


def usual_simulator(language: str) -> Simulator:
    return next(each for each in SIMULATORS.values() if each.language == language)


def require_fit(simulator: Simulator, design: Design) -> None:
    if design.language != simulator.language:
        raise UsageError(
            f"{design.top} is written in {design.language}, and npu-dv gives {simulator.name} only "
            f"{simulator.language}; use SIM={usual_simulator(design.language).name}"
        )
