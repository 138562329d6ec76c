"""`formal --design` proves a user's block against its bench's reference, or says why not."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_dv.commands.suites import users_suite
from npu_dv.kit.logic.evaluation import evaluate, samples
from npu_dv.kit.logic.sums import with_sums_in_order
from npu_dv.kit.logic.terms import maximum, variable, wrap
from npu_dv.kit.prove.beat_claim import claims
from npu_dv.kit.prove.claim import NoClaimError
from support import ROOT, copied, edit, npu_dv, some_long

STYLES = [
    *("leaky", "digits", "wrapping", "looped", "tree", "dotted", "tabled", "evened", "scaled"),
    *("squashed", "normalized", "divided", "hurried", "summed"),
]
QUICK = ("leaky", "summed")
SUMS = [
    lambda a, b: a + b,
    lambda a, b: ~a - b * 3,
    lambda a, b: wrap(a + (b << 2) - 100, 7, True),
    lambda a, b: wrap(a + b, 5),
    lambda a, b: maximum(a, b) + a,
]
WAIVER = 'waivers = [Waiver("proof", "arithmetic", reason="Checked by another tool")]\n    design ='


def formal(folder, *flags, design="bench.py"):
    done = npu_dv("formal", "--design", design, "--claim", "arithmetic", *flags, cwd=folder)
    assert "Traceback" not in done.output, done.output
    (done.row,) = json.loads((folder / "sim_build/report/formal.json").read_text())["proofs"]
    return done


def bench_of(file, name=None):
    return next(n.bench for n in users_suite(ROOT / file, {}).refs if name in (None, n.name))


@pytest.fixture
def pipeline(tmp_path):
    return copied("examples/pipeline", tmp_path)


@pytest.mark.parametrize(
    "name", some_long(["pipeline", "registers", "approximate_softmax"], "approximate_softmax")
)
def test_an_example_is_proved(name, tmp_path):
    done = formal(copied(f"examples/{name}", tmp_path))
    assert done.returncode == 0 and done.row["result"] == "proved", done.output


@pytest.mark.parametrize("name", some_long(STYLES, *set(STYLES) - set(QUICK)))
def test_a_style_of_reference_is_proved(name, tmp_path):
    done = formal(tmp_path, "--block", name, design=ROOT / "tests/kit/designs/styles.py")
    assert done.returncode == 0 and done.row["result"] == "proved", done.output


@pytest.mark.long
@pytest.mark.parametrize("name", STYLES)
def test_its_needle_is_refuted_by_a_case_that_replays(name, tmp_path):
    flags = "--block", name, "--params", "NEEDLE=1"
    done = formal(tmp_path, *flags, design=ROOT / "tests/kit/designs/styles.py")
    assert done.returncode == 1 and done.row["replays"], done.output


@pytest.mark.long
@pytest.mark.parametrize("name", ["reorder", "mapper", "magnitude"])
def test_ids_apb_and_floats_are_proved(name, tmp_path):
    done = formal(tmp_path, "--block", name, design=ROOT / "tests/kit/designs/benches.py")
    assert done.returncode == 0 and done.row["result"] == "proved", done.output


def test_a_needle_is_found_and_saved_and_cannot_be_waived(pipeline):
    needle = "clipped[i] <= !fits || (i == 1 && product == 24'd1234567 && shift == 14);"
    edit(pipeline, "rescale.sv", "clipped[i] <= !fits;", needle)
    edit(pipeline, "bench.py", "Static, Unsigned", "Static, Unsigned, Waiver")
    edit(pipeline, "bench.py", "design =", WAIVER)
    done = formal(pipeline)
    assert done.returncode == 1 and done.row["result"] == "refuted", done.output
    assert "gain=127 shift=14" in done.stdout and ".fst" in done.stdout
    assert npu_dv("replay", done.row["case"], cwd=pipeline).returncode == 1


@pytest.mark.long
def test_a_design_that_looks_at_the_beat_before_is_refuted(pipeline):
    needle = "16'(sum[i]) + 16'(bias) + 16'(biased == 12345 && sum[i] == 77)"
    edit(pipeline, "rescale.sv", "16'(sum[i]) + 16'(bias)", needle)
    assert formal(pipeline).row["replays"]


@pytest.mark.long
def test_a_needle_in_a_register_is_found(tmp_path):
    folder = copied("examples/registers", tmp_path)
    needle = "+ offset + (thresholds[2] == 1234) * (thresholds[6] == -567))"
    edit(folder, "bench.py", "+ offset)", needle)
    assert formal(folder).row["replays"]


def test_what_cannot_be_followed_is_not_proved_until_it_is_waived(pipeline):
    edit(pipeline, "bench.py", 'gain, shift, "ties_away"', 'np.unique(gain), shift, "ties_away"')
    done = formal(pipeline)
    assert done.returncode == 1 and done.row["result"] == "not proved", done.output
    assert "bench.py:28: cannot follow np.unique" in done.row["reason"]
    assert 'Waiver("proof"' in done.stdout
    edit(pipeline, "bench.py", "Static, Unsigned", "Static, Unsigned, Waiver")
    edit(pipeline, "bench.py", "design =", WAIVER)
    done = formal(pipeline)
    assert done.returncode == 0 and done.row["result"] == "waived", done.output
    assert "PASSED, with no proof of rescale.arithmetic" in " ".join(done.stdout.split())
    assert "Checked by another tool" in (pipeline / "sim_build/report/index.html").read_text()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            "level != value}",
            "(level != value) | (acc * gain == 12345 * 77).any()}",
            "depends on other beats",
        ),
        pytest.param(
            "np.clip(value, -128, 127)",
            "np.clip(value, -128, 127) + 999 * (acc == 12345) * (gain == 77)",
            "for level, which holds -128 to 127",
            marks=pytest.mark.long,
        ),
        pytest.param(
            "    def suspects",
            '    def constrain(self, acc):\n        return {"acc": acc // 2}\n\n    def suspects',
            "constrain changes an operation that it has repaired",
            marks=pytest.mark.long,
        ),
    ],
)
def test_a_bench_that_is_wrong_for_rare_values_is_not_proved(pipeline, old, new, said):
    edit(pipeline, "bench.py", old, new)
    done = formal(pipeline)
    assert done.returncode == 1 and done.row["result"] == "not proved", done.output
    assert said in done.row["reason"] and "bench.py:" in done.row["reason"]


@pytest.mark.parametrize(
    ("file", "name", "why"),
    [
        ("examples/two_streams/bench.py", None, "different numbers of beats"),
        ("examples/dma/bench.py", None, "a driver"),
        ("tests/kit/designs/benches.py", "changes", "keeps state"),
    ],
)
def test_a_design_that_is_no_function_of_one_beat_has_no_claim(file, name, why):
    with pytest.raises(NoClaimError, match=why):
        list(claims(bench_of(file, name)))


@pytest.mark.parametrize(
    "other", ["np.roll(bias, 1)", "bias.cumsum()", "np.arange(len(bias)) // 50"]
)
def test_nor_has_one_whose_reference_looks_at_other_beats(pipeline, other):
    edit(pipeline, "bench.py", "bias[:, None]", f"({other})[:, None]")
    with pytest.raises(NoClaimError, match="depends on other beats"):
        list(claims(bench_of(pipeline / "bench.py")))


@given(st.lists(st.tuples(st.sampled_from(SUMS), *[st.integers(0, 99)] * 2), max_size=14))
def test_sums_keep_their_values_when_they_are_put_in_order(steps):
    made = [variable(name, -9, 30) for name in "abcde"]
    made.append(sum(made))
    for step, first, second in steps:
        made.append(step(made[-1 - first % 2], made[second % len(made)]))
    old, new = evaluate([made[-1], with_sums_in_order(made[-1])], samples(made[:5], 50, 2))
    assert old.tolist() == new.tolist()
