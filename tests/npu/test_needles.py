"""Bugs that show on one input in a million or fewer. Each passes its bench and fails its proof."""

import json
import tomllib
from pathlib import Path

import pytest

from npu_dv.npu.benches import BENCHES, block_ref
from npu_dv.npu.claims import claims_of
from support import npu_dv, planted, signals

FILES = sorted(Path(__file__).with_name("needles").glob("*.toml"))
NEEDLES = [needle for path in FILES for needle in tomllib.loads(path.read_text())["needle"]]
CLAIMS = {block: list(claims_of(block_ref(block).bench)) for block in BENCHES}


def named(needle):
    return f"{needle['claim']}-{needle['name']}"


def proofs(folder, block, claims, *more):
    done = npu_dv(
        "formal", "--block", block, "--claim", ",".join(claims), "--jobs", 1, *more, cwd=folder
    )
    assert done.returncode in (0, 1), done.output
    return done, json.loads((folder / "sim_build/report/formal.json").read_text())["proofs"]


@pytest.mark.parametrize("block", [block for block, claims in CLAIMS.items() if claims])
def test_the_quick_claims_are_proved(block, tmp_path):
    quick = [each.name for each in CLAIMS[block] if each.quick]
    done, rows = proofs(tmp_path, block, quick)
    assert done.returncode == 0, done.output
    assert [(row["name"], row["result"]) for row in rows] == [(name, "proved") for name in quick]
    assert all(row["goals"] and row["assumes"] for row in rows)


def test_each_claim_has_a_needle_that_can_still_be_planted(tmp_path):
    claims = {each.name for own in CLAIMS.values() for each in own}
    assert {needle["claim"] for needle in NEEDLES} == claims
    for needle in NEEDLES:
        assert list(planted(needle, tmp_path / named(needle)).iterdir())
        assert float(needle["rarity"].removeprefix("2^")) <= -20


def assert_refuted(needle, folder):
    block, rtl = needle["claim"].partition(".")[0], planted(needle, folder / "rtl")
    done, (row,) = proofs(folder, block, [needle["claim"]], "--rtl", rtl)
    assert done.returncode == 1 and row["result"] == "refuted" and row["replays"], done.output
    assert "FAIL " in done.stdout and "npu-dv replay" in done.stdout
    (waves,) = (folder / "sim_build/waves").glob("*.fst")
    assert signals(waves)
    return block, rtl, row["case"]


@pytest.mark.parametrize("needle", [each for each in NEEDLES if each.get("quick")], ids=named)
def test_a_proof_finds_it(needle, tmp_path):
    assert_refuted(needle, tmp_path)


@pytest.mark.needles
@pytest.mark.parametrize("needle", NEEDLES, ids=named)
def test_only_a_proof_finds_it(needle, tmp_path):
    block, rtl, case = assert_refuted(needle, tmp_path)
    assert npu_dv("replay", case, cwd=tmp_path).returncode == 1
    assert npu_dv("replay", case, "--our-rtl", cwd=tmp_path).returncode == 0
    done = npu_dv("regress", "--block", block, "--rtl", rtl, cwd=tmp_path)
    assert done.returncode == 0, done.output
