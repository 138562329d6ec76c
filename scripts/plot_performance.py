"""Draws the plots of docs/performance.md from the last `make bench`."""

import json
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[1]
SPEEDS = {
    "requantizer: cocotbext-axi": "cocotbext_axi",
    "requantizer: cocotbext-axi, tuned": "cocotbext_axi_tuned",
    "requantizer: npu-dv": "bulk",
    "npu_top: plain C++": "cpp",
    "npu_top: npu-dv": "top",
}
USES = (
    "useful",
    "ragged_tile",
    "bank_conflict",
    "input_starved",
    "drain",
    "addressing",
    "commands",
)


def speeds(figures: dict[str, Any]) -> Figure:
    figure = Figure((7, 2.4), layout="constrained")
    axes = figure.subplots()
    for row, (label, side) in enumerate(SPEEDS.items()):
        median, (low, high) = (figures[f"{side}_cycles_per_s{n}"] for n in ("", "_spread"))
        colour = "C0" if "npu-dv" in label else "C7"
        axes.errorbar(median, row, xerr=[[median - low], [high - median]], fmt="o", color=colour)
    axes.set_yticks(range(len(SPEEDS)), list(SPEEDS))
    axes.set(xscale="log", xlabel="cycles per CPU second", ylim=(len(SPEEDS) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    return figure


def cycles(figures: dict[str, Any]) -> Figure:
    runs = {
        f"{model}, {size}": counts
        for size in ("8x8", "16x16")
        for model, counts in figures[f"cycles_{size}"].items()
    }
    figure, left = Figure((7, 3.6), layout="constrained"), [0.0] * len(runs)
    axes = figure.subplots()
    for use in USES:
        shares = [100 * counts[use] / counts["cycles"] for counts in runs.values()]
        axes.barh(list(runs), shares, left=left, label=use.replace("_", " "))
        left = [a + b for a, b in zip(left, shares, strict=True)]
    axes.barh(list(runs), [100 - n for n in left], left=left, label="other layers, input, output")
    axes.set(xlim=(0, 100), xlabel="% of an inference's cycles")
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    return figure


if __name__ == "__main__":
    measured = json.loads((ROOT / "sim_build/report/bench.json").read_text())
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "npu-dv"}):
        for draw in (speeds, cycles):
            path = ROOT / "docs" / f"{draw.__name__}.svg"
            draw(measured).savefig(path, metadata={"Date": None, "Creator": None})
