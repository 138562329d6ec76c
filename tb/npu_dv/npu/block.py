"""What the benches of our own blocks share: sizes, sources and the test plan."""

import pkgutil
import tomllib
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import ClassVar

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.stream import Stream
from npu_dv.npu import blocks
from npu_dv.npu import rtl as our_rtl
from npu_models import NpuConfig
from npu_models.compiler.packets import int8
from npu_models.numerics.layout import Field, Lanes, Layout


class Block(Bench):
    """A block sets `design`, without sources, or makes it for the NPU's sizes in `our_design`."""

    instance: ClassVar[str] = ""  # its path inside npu_top
    testplan = Path(__file__).resolve().with_name("testplan.toml")
    config: NpuConfig

    def __init__(self, config: NpuConfig | None = None, design: Design | None = None) -> None:
        config = config or NpuConfig()
        super().__init__(None, design or replace(self.our_design(config), reset_cycles=1))
        self.config = config

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        return cls.design

    @classmethod
    def is_in(cls, config: NpuConfig) -> bool:
        """Whether an npu_top of these sizes has it."""
        return bool(cls.instance)

    def built_from(self, rtl: Path | None) -> Design:
        replacements = our_rtl.replacement_files(rtl)
        folders = tuple(sorted({path.parent for path in replacements.values()}))
        sources = our_rtl.sources_of(self.design.top, replacements)
        return replace(self.design, sources=sources, include_folders=folders)


@cache
def all_blocks() -> dict[str, type[Block]]:
    """Each in blocks/, in the order of the test plan."""
    names = [each.name for each in pkgutil.iter_modules(blocks.__path__)]
    modules = [import_module(f"{blocks.__name__}.{name}") for name in names]
    found = {
        each.name: each
        for module in modules
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Block) and each.__module__ == module.__name__
    }
    planned = tomllib.loads(Path(str(Block.testplan)).read_text())
    return {name: found[name] for name in dict.fromkeys([*planned, *found]) if name in found}


def int8_results(lanes: int) -> Stream:
    """The output of the blocks that give a word of int8 and a fault flag for each lane."""
    data, user = Layout(Lanes(lanes, int8("result"))), Layout(Lanes(lanes, Field("fault", 1)))
    return Stream("m_axis", data, user, keep=True)
