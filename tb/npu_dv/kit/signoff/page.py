"""The one HTML page that gathers every part of sign-off."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from npu_dv.kit.core import paths
from npu_dv.kit.run.suite import Suite
from npu_dv.kit.signoff.marks import MARKS, percent
from npu_dv.kit.signoff.testplan import Feature, load_plan

# Each part's file, its title, its command for our NPU, and the question that it answers
PARTS = {
    "regress": ("Regression", "make THOROUGH=1", "Does every test pass?"),
    "lint": ("Lint", "make lint", "Does the RTL draw a warning?"),
    "coverage": ("Coverage", "make coverage", "Did the tests reach every case and all the RTL?"),
    "mutate": (
        "Mutation",
        "make mutate",
        "If one bit of the design were wrong, would a check fail?",
    ),
    "formal": ("Proofs", "make formal", "What holds for every input, and not just those drawn?"),
    "synth": ("Synthesis", "make synth", "How large is it, and has it a latch or a loop?"),
    "params": ("Other sizes", "make params", "Do the tests pass with other parameters?"),
    "layers": ("Cycles by layer", "make signoff", "Where does a model spend its cycles?"),
}
GREEN, NO_CLAIM = "passed", "nothing to prove"
UNMEASURED = "passed, with no "


@dataclass(frozen=True)
class Part:
    title: str
    command: str
    question: str
    state: str
    data: dict[str, Any] | None
    ended: str
    figure: str = ""
    mark: str = ""

    @property
    def current(self) -> dict[str, Any]:
        return self.data if self.data and self.state != "run on other sources" else {}


def _state(data: dict[str, Any] | None, sources: str) -> str:
    if data is None:
        return "not run"
    if data.get("sources") != sources:
        return "run on other sources"
    if not data["passed"]:
        return "failed"
    if data.get("no_claim"):
        return NO_CLAIM
    if data["whole"] and data.get("unmeasured"):
        return UNMEASURED + data["unmeasured"]
    return GREEN if data["whole"] else "run only in part"


def _feature_row(feature: Feature, parts: dict[str, Part]) -> dict[str, Any]:
    regress, coverage = parts["regress"].current, parts["coverage"].current
    names = [f"{feature.block}.{test}" for test in feature.tests]
    verdicts = [
        regress.get("tests", {}).get(n) for n in names if n not in regress.get("skipped", {})
    ]
    hits = coverage.get("bins") or regress.get("bins") or {}
    empty = [
        name
        for name in feature.bins
        if not hits.get(name) and name not in coverage.get("waived_bins", {})
    ]
    state = "failed" if False in verdicts else "not run" if None in verdicts else GREEN
    state = "skipped in part" if state == GREEN and len(verdicts) < len(names) else state
    return {
        "feature": feature,
        "empty": empty,
        "state": "bins empty" if state == GREEN and empty else state,
    }


def _source_line(coverage: Part, place: str) -> str:
    """The text at FILE:LINE, which coverage keeps."""
    name, _, number = place.rpartition(":")
    rows = coverage.current.get("files", {}).get(name, ())
    return rows[int(number) - 1][1].strip() if rows and int(number) <= len(rows) else ""


def unmeasured(output: Path) -> str:
    """What could not be measured or proved, for which no sign-off can vouch."""
    reports = (
        paths.read_report(output / "report" / f"{n}.json") or {} for n in ("coverage", "formal")
    )
    return " and no ".join(filter(None, (each.get("unmeasured") for each in reports)))


def measured_benches(output: Path) -> set[str]:
    """Those that the reports in this folder name."""
    regress, *others = (
        paths.read_report(output / "report" / f"{n}.json") or {}
        for n in ("regress", "mutate", "synth")
    )
    tested = {name.split(".")[0] for name in regress.get("tests", ())}
    return tested.union(*(each.get("blocks", ()) for each in others))


def refresh_page(output: Path, suite: Suite, rtl: Path | None) -> None:
    """After a regression or lint, which make no page unless other parts have been run."""
    others = (name for name in suite.parts if name not in ("regress", "lint"))
    if any((output / "report" / f"{name}.json").exists() for name in others):
        write_page(output, suite, suite.fingerprint(rtl))


def write_page(output: Path, suite: Suite, sources: str) -> bool:
    """Returns whether everything is green."""
    parts = {}
    for name in suite.parts:
        title, command, question = PARTS[name]
        if any(ref.source or ref.design for ref in suite.refs):
            file = next((Path(ref.origin).name for ref in suite.refs if ref.source), "FILE")
            command = f"npu-dv {name}{' --thorough' * (name == 'regress')} --design {file}"
        data = paths.read_report(report := output / "report" / f"{name}.json")
        ended = f"{datetime.fromtimestamp(report.stat().st_mtime, UTC):%F %R}" if data else ""
        marked = MARKS[name](data) if data and data.get("sources") == sources else ()
        parts[name] = Part(title, command, question, _state(data, sources), data, ended, *marked)
    plan = [_feature_row(feature, parts) for feature in load_plan(suite.refs)]
    green = all(part.state.startswith((GREEN, NO_CLAIM)) for part in parts.values())
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["percent"] = percent
    environment.filters["number"] = "{:,}".format
    environment.filters["source_line"] = partial(_source_line, parts["coverage"])
    environment.globals["version"] = version("npu-dv")
    template = environment.from_string(Path(__file__).with_name("page.html").read_text())
    regress = parts["regress"].data or {}
    gaps = {name: regress.get(name, {}) for name in ("skipped", "unchecked")}
    streamed = (ref.bench for ref in suite.refs if ref.source and not ref.bench.design.driven)
    gaps["untimed"] = [n.name for n in streamed if not n.timing]
    gaps["unmeasured"] = unmeasured(output)
    page = template.render(
        **gaps, names=suite.names, parts=parts, plan=plan, green=green, sources=sources
    )
    paths.write_text(output / "report" / "index.html", page)
    return green
