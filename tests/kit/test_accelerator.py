"""Models and random layers on accelerators that are not ours."""

import json
import re

import numpy as np
import pytest

from support import DIGITS, ROOT, assert_refused, copied, edit, npu_dv, some_long

ENGINE = ROOT / "examples/accelerator/bench.py"
STREAMS = ROOT / "tests/kit/designs/accelerator/bench.py"
MODEL = DIGITS / "digits.tflite"


def run(bench, *flags, cwd, model=MODEL):
    files = ("--json", "run.json", "--output", "out.npz")
    done = npu_dv("run", model, "--design", bench, "--allow-host", *files, *flags, cwd=cwd)
    done.report = json.loads((cwd / "run.json").read_text()) if done.returncode < 2 else None
    return done


def shrunk(folder):
    case = min((folder / "sim_build/failures").glob("*.npz"))
    done = npu_dv("replay", case, "--shrink", cwd=folder)
    assert done.returncode == 1, done.output
    done.values = int(re.search(r" to 1 operation, .* (\d+) output value", done.stdout)[1])
    return done


def test_the_example_is_short():
    assert len(ENGINE.read_text().splitlines()) <= 150


def test_a_model_is_split_between_the_rtl_and_the_host(tmp_path):
    images = DIGITS / "images.npz"
    done = run(ENGINE, "--input", images, "--labels", images, "--against", "litert", cwd=tmp_path)
    assert done.returncode == 0, done.output
    layers = done.report["layers"]
    for layer in (each for each in layers if each["op"] != "RESHAPE"):
        assert layer["device"] == ("rtl" if layer["op"] == "CONV_2D" else "host")
        assert layer["cycles"] > layer["macs"] / 16 if layer["op"] == "CONV_2D" else layer["reason"]
    assert done.report["accuracy"] == 1 and done.report["mac_units"] == 16
    assert "3 layers on the RTL and" in " ".join(done.stdout.split())

    slower = run(ENGINE, "--stall", 0.3, "--memory-latency", 200, cwd=tmp_path)
    assert slower.report["passed"] and slower.report["cycles"][0] > done.report["cycles"][0] + 2000


def test_what_the_design_lacks_is_refused_by_name(tmp_path):
    folder = copied("examples/accelerator", tmp_path)
    edit(folder, "bench.py", "kernel=(1, 15)", "kernel=(1, 2)")
    says = "CONV_2D: its kernel is (3, 3), and the design takes 1 or 2 (layer 0"
    done = npu_dv("run", MODEL, "--design", "bench.py", cwd=folder)
    assert_refused(done, says, "the design takes no SOFTMAX", "--allow-host")
    shown = npu_dv("inspect", MODEL, "--design", "bench.py", cwd=folder, COLUMNS="200").stdout
    assert "host: its kernel is (3, 3)" in shown and "1 layer on the RTL and" in shown

    edit(folder, "bench.py", "kernel=(1, 2)", "kernel=7")
    assert_refused(run("bench.py", cwd=folder), "No layer is left for the RTL")


def test_streams_alone_with_another_rounding(tmp_path):
    done = run(STREAMS, "--against", "litert", cwd=tmp_path)
    assert done.returncode == 0, done.output
    on_rtl = {each["op"] for each in done.report["layers"] if each["device"] == "rtl"}
    assert on_rtl == {"DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "MAX_POOL_2D"}
    assert_refused(run(STREAMS, "--memory-latency", 5, cwd=tmp_path), "no `memories`")


@pytest.mark.long
def test_ties_tell_one_rounding_from_another(tmp_path):
    folder = copied(STREAMS.parent, tmp_path)
    ties = ("regress", "--design", "bench.py", "--test", "ties")
    assert npu_dv(*ties, cwd=folder).returncode == 0
    edit(folder, "bench.py", '        rounding="single",\n', "")
    done = npu_dv(*ties, cwd=folder)
    assert done.returncode == 1 and "single rounding of the whole product" in done.stdout
    assert shrunk(folder).values == 1


@pytest.mark.long
def test_a_benchs_own_arithmetic_replaces_the_reference(tmp_path):
    folder = copied(STREAMS.parent, tmp_path)
    edit(folder, "bench.py", '        rounding="single",\n', "")
    edit(folder, "bench.py", "import numpy as np", "import numpy as np, npu_models")
    with (folder / "bench.py").open("a") as file:
        file.write(
            "\n    def expected_result(self, layer, *x):\n"
            "        if hasattr(layer, 'shift'):\n"
            "            scale = layer.multiplier, layer.shift, layer.output_zero_point\n"
            "            sums = layer.operator.trace(*x)['acc']\n"
            "            return npu_models.requantize(sums, *scale, layer.activation, 'single')\n"
        )
    assert npu_dv("regress", "--design", "bench.py", "--test", "ties", cwd=folder).returncode == 0
    assert_refused(run("bench.py", "--against", "litert", cwd=folder), "expected_result")


RETURN = "return output.transpose(1, 2, 0, 3).reshape(rows, columns, -1)[..., :channels]"
MISTAKES = {
    "shape": (RETURN, "return output", "return layer.output_shape, (8, 8, 12)"),
    "nothing": (RETURN, "return None", "run returned nothing for a CONV_2D of 8x8x1"),
    "type": (RETURN, "return np.zeros(layer.output_shape)", "float64 values"),
    "exception": ("rows, columns, channels = layer.output_shape", "layer.table", "has no table"),
    "no_rtl": (
        "rows, columns, channels = layer.output_shape",
        "return layer.operator(x)",
        "no cycle",
    ),
    "parameters": ("def run(self, host, layer, x)", "def run(self, host, layer)", "1 input"),
    "operator": ("ClassVar = {", 'ClassVar = {"CONV2D": Limits(),', "write CONV_2D"),
    "alias": ("ClassVar = {", 'ClassVar = {"MEAN": Limits(),', "as SUM"),
    "limit": ('"CONV_2D": Limits(', '"CONV_2D": Limits(strides=1,', "use stride"),
    "verdict": ("        return None\n\n    async", "        return True\n\n    async", "as text"),
}


@pytest.mark.parametrize("name", some_long(MISTAKES, "nothing", "type", "parameters"))
def test_a_drivers_mistake_is_one_error_with_its_line(name, tmp_path):
    folder, (old, new, says) = copied("examples/accelerator", tmp_path), MISTAKES[name]
    line = ENGINE.read_text().partition(old)[0].count("\n") + 1
    edit(folder, "bench.py", old, new)
    place = "bench.py:" if name == "no_rtl" else f"bench.py:{line}:"
    assert_refused(run("bench.py", cwd=folder), place, says)


# The file, its edits, and what the note says
BUGS = {
    "overrun": (
        "conv_writer.sv",
        {
            "  assign idle": "  wire more = 28'(burst) == unasked && 10'(address + burst) != 0;"
            "\n  assign idle",
            "8'(burst - 1)": "8'(burst - 9'(!more))",
            "unsent <= 5'(burst)": "unsent <= 5'(burst) + 5'(more)",
        },
        r"stray write: memory writes 0x\w+ at cycle \d+, 1 byte past output\[",
    ),
    "early_done": (
        "conv_writer.sv",
        {"unanswered == 0;": "!awvalid && !wvalid;"},
        r'early "done": the driver was told at cycle \d+, and .* bytes of output landed later',
    ),
    "across_4_kib": (
        "conv_pkg.sv",
        {"if (room < 11'(burst_words)) burst_words = 9'(room);": ""},
        r"must not cross a 4 KiB boundary; this one crosses 0x\w+000",
    ),
    "zero_padding": (
        "conv_engine.sv",
        {"levels.input_zero)) : 0": "levels.input_zero)) : -9'($signed(levels.input_zero))"},
        r"explains every difference: the padding counts as the value 0",
    ),
}


def planted(name, into):
    folder, (file, edits, _) = copied("examples/accelerator", into), BUGS[name]
    for old, new in edits.items():
        edit(folder, file, old, new)
    return folder


@pytest.mark.parametrize("name", some_long(BUGS, "overrun", "across_4_kib", "zero_padding"))
def test_a_planted_bug_is_caught_explained_and_shrunk(name, tmp_path):
    folder, says = planted(name, tmp_path), BUGS[name][2]
    done = run("bench.py", "--input", DIGITS / "images.npz", cwd=folder)
    assert done.returncode == 1 and not done.report["passed"], done.output
    assert re.search(says, done.stdout), done.output
    assert re.search(r"in layer \d \(CONV_2D\): \S+ to \S+, kernel \dx\d", done.stdout)
    small = shrunk(folder)
    assert small.values <= 16 and re.search(says, small.stdout), small.output


@pytest.mark.long
@pytest.mark.parametrize("name", BUGS)
def test_random_layers_catch_a_planted_bug(name, tmp_path):
    folder = planted(name, tmp_path)
    done = npu_dv("regress", "--design", "bench.py", "--test", "random", cwd=folder)
    assert done.returncode == 1 and re.search(BUGS[name][2], done.stdout), done.output
    assert shrunk(folder).values <= 16


@pytest.mark.long
def test_a_bench_adds_bins_and_a_speed(tmp_path):
    folder = copied("examples/accelerator", tmp_path)
    more = (
        "    timing = Timing(latency=0, cycles=lambda layer: layer.macs // 16)\n\n"
        "    def cover(self, bins, layer):\n"
        "        bins.flag('pointwise', layer.kernel == (1, 1))\n\n"
    )
    edit(folder, "bench.py", "    mac_units = 16\n", more)
    edit(folder, "bench.py", "Register, Waiver", "Register, Timing, Waiver")
    flags = ("regress", "--design", "bench.py", "--test", "random")
    assert "too slow" in npu_dv(*flags, cwd=folder).stdout
    assert re.search(r" \d+/59 ", npu_dv(*flags, "--untimed", cwd=folder).stdout)


def test_models_join_the_regression_and_their_host_work_is_said(tmp_path):
    flags = ("--design", ENGINE, "--models", DIGITS, "--test", "model.*")
    done = npu_dv("regress", *flags, cwd=tmp_path)
    assert done.returncode == 0 and "pass conv_engine.model.digits" in done.stdout, done.output
    assert (
        "6 of its layers ran on the reference" in (tmp_path / "sim_build/results.xml").read_text()
    )


@pytest.mark.long
@pytest.mark.parametrize("bench", [ENGINE, STREAMS], ids=["engine", "streams"])
@pytest.mark.parametrize("sim", ["verilator", "icarus"])
def test_the_regression_passes(bench, sim, tmp_path):
    done = npu_dv("regress", "--design", bench, "--sim", sim, cwd=tmp_path)
    assert done.returncode == 0, done.output


@pytest.mark.long
def test_the_example_runs_stored_models_bit_exact(data, tmp_path):
    tiny = (
        data / "models/mlperf_tiny" / f"{n}.tflite"
        for n in ("kws_ref_model", "pretrainedResnet_quant")
    )
    for model in [*tiny, *sorted((data / "models/keras").glob("*.tflite"))]:
        stored = model.with_suffix(".npz")
        done = run(ENGINE, "--input", stored, cwd=tmp_path, model=model)
        assert done.returncode == 0, done.output
        assert {n["device"] for n in done.report["layers"] if n["op"] == "CONV_2D"} == {"rtl"}
        with np.load(tmp_path / "out.npz") as outputs, np.load(stored) as wanted:
            assert all(np.array_equal(outputs[n], wanted[n]) for n in outputs), model


@pytest.mark.long
def test_each_other_kind_of_layer_on_real_rtl(tmp_path):
    done = npu_dv("regress", "--design", STREAMS.with_name("our_blocks.py"), cwd=tmp_path)
    assert done.returncode == 0 and "skip" not in done.stdout, done.output
