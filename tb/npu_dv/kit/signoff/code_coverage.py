"""Verilator's line, branch and toggle points, merged over instances and builds."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from npu_dv.kit.bench.waiver import Waiver
from npu_dv.kit.ports.harness import TRACERS, TRANSACTORS

KINDS = ("line", "branch", "toggle")
_NOT_RTL = {"harness.sv", *(path.name for path in (*TRANSACTORS, *TRACERS))}
# Verilator gives each copy of a generate loop its own names; a point is covered by any of them.
_COPY = re.compile(r"\bg(?:_|en)\w+\[\d+\]\.")


class Point(NamedTuple):
    kind: str
    file: str
    line: int
    column: int
    name: str


@dataclass
class CodeCoverage:
    hits: Counter[Point] = field(default_factory=Counter)

    def add(self, data: str, ignored: Collection[str] = ()) -> None:
        """`data` is the text of a coverage.dat file, and `ignored` names files of the bench's."""
        for keys, count in re.findall(r"^C '(.*)' (\d+)$", data, re.MULTILINE):
            about = dict(item.split("\x02", 1) for item in keys.split("\x01")[1:])
            if about["t"] in KINDS and Path(about["f"]).name not in {*_NOT_RTL, *ignored}:
                name = _COPY.sub("", about["o"])
                self.hits[
                    Point(about["t"], about["f"], int(about["l"]), int(about["n"]), name)
                ] += int(count)

    def figures(self, waivers: Sequence[Waiver] = ()) -> dict[str, Any]:
        """Only a point that was missed is ever excluded, so the exclusions hide no hit."""
        waived = Counter[Waiver]()
        counts = {kind: {"hit": 0, "missed": 0, "excluded": 0} for kind in KINDS}
        notes: dict[str, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for point, hits in sorted(self.hits.items()):
            where = point.kind, point.name, Path(point.file).stem, point.line
            rule = None if hits else next((each for each in waivers if each.covers(*where)), None)
            state = "hit" if hits else "excluded" if rule else "missed"
            counts[point.kind][state] += 1
            if rule:
                waived[rule] += 1
            what = re.split(r"[\[:]", point.name)[0] if point.kind == "toggle" else point.name
            notes[point.file][point.line]["hit" if hits else f"{state} {point.kind} {what}"] += 1
        shares = {
            k: c["hit"] / (c["hit"] + c["missed"]) if c["missed"] else float(bool(self.hits))
            for k, c in counts.items()
        }
        files = {Path(name).name: _annotated(Path(name), lines) for name, lines in notes.items()}
        rules = [asdict(each) | {"points": waived[each]} for each in waivers if each.kind in KINDS]
        return {**shares, "points": counts, "exclusions": rules, "files": files}

    def lcov(self) -> str:
        files: dict[str, list[tuple[Point, int]]] = defaultdict(list)
        for point, hits in sorted(self.hits.items()):
            if point.kind != "toggle":
                files[point.file].append((point, hits))
        lines = []
        for name, points in files.items():
            runs: Counter[int] = Counter()
            for point, hits in points:
                runs[point.line] += hits
            lines += [f"SF:{name}", *(f"DA:{line},{hits}" for line, hits in sorted(runs.items()))]
            branches = [(point, hits) for point, hits in points if point.kind == "branch"]
            lines += [f"BRDA:{point.line},0,{n},{hits}" for n, (point, hits) in enumerate(branches)]
            lines.append("end_of_record")
        return "\n".join(lines) + "\n"


def _annotated(path: Path, notes: dict[int, Counter[str]]) -> list[tuple[str, str, str]]:
    """Each line's state, text and remarks."""
    rows = []
    for number, text in enumerate(path.read_text(errors="replace").splitlines(), start=1):
        states = {note.split()[0] for note in notes.get(number, ())}
        state = next((each for each in ("missed", "excluded", "hit") if each in states), "")
        remarks = (f"{note} x{n}" for note, n in notes.get(number, {}).items() if note != "hit")
        rows.append((state, text, "; ".join(remarks)))
    return rows
