"""File lists and libraries mean what they mean to a simulator."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_dv import Design
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.file_list import located
from npu_dv.kit.ports.languages import elaborate
from npu_dv.kit.ports.list_words import words_of
from support import adding, assert_refused, copied, edit, npu_dv, plant, some_long, written

# Which `leaf` the design has shows in the width of its wire.
TOP = "module top; leaf u(); endmodule\n"


def leaf(bits, name="leaf"):
    return f"module {name}; wire [{bits - 1}:0] y; endmodule\n"


def design_of(folder, files, listing="list.f"):
    written(folder, files)
    return located(Design(top="top", sources=[listing]), folder / "bench.py")


def leaf_bits(folder, files):
    elaboration = elaborate(design_of(folder, {"top.sv": TOP, **files}))
    assert not elaboration.errors(fully=True)
    return elaboration._dut.lookupName("u.y").type.bitWidth


@pytest.mark.parametrize(
    "content",
    [
        b'+incdir+inc\n+define+W=8+FAST\na.v\n"sub dir/b.sv"\n',
        b"\xef\xbb\xbf// sources\r\n-Iinc\r\n-D W=8 -DFAST\r\n"
        b'.\\a.v  # main\r\n\r\n"sub dir\\b.sv"',
        b"/* it's\n a list */ -sv +incdir+inc+ +define+W=8 \\\n +define+FAST"
        b" -v $(HERE)/a.v a.v -F 'sub dir/more.f'",
        b"# caf\xe9's \"list\n-incdir ${HERE}/inc -define W=$EIGHT -Wno-fatal +define+FAST \\ \n"
        b".//a.v/* first */ sub\\ dir/*.sv",
    ],
)
@pytest.mark.parametrize("name", ["list.f", "list.vc"])
def test_file_lists_as_people_write_them(content, name, tmp_path, monkeypatch):
    monkeypatch.setenv("HERE", str(tmp_path))
    monkeypatch.setenv("EIGHT", "8")
    files = {"a.v": "", "sub dir/b.sv": "", "sub dir/more.f": "b.sv", name: content}
    design = design_of(tmp_path, files, name)
    assert design.sources == (tmp_path / "a.v", tmp_path / "sub dir/b.sv")
    assert design.include_folders[0] == tmp_path / "inc"
    assert design.defines == {"W": "8", "FAST": "1"}


@pytest.mark.parametrize(
    ("words", "defines"),
    [
        ("+define+A=8'h80 +define+B=8'sd3", {"A": "8'h80", "B": "8'sd3"}),
        ("+define+A='0+B='hff // the lanes' width", {"A": "'0", "B": "'hff"}),
        ("-DA='{1,2} -DB=4\\'b1_0", {"A": "'{1,2}", "B": "4'b1_0"}),
        ('+define+A=\\"x+y\\"+B=\'"p q"\'', {"A": '"x+y"', "B": '"p q"'}),
        ('-DA="(1 + 2)" "+define+B=8\'h7f"', {"A": "(1 + 2)", "B": "8'h7f"}),
        ("+define+A=$clog2(4)+B= +define+C=1+C=2", {"A": "$clog2(4)", "B": "", "C": "2"}),
    ],
)
def test_a_macro_keeps_its_text(words, defines, tmp_path):
    assert design_of(tmp_path, {"a.v": "", "list.f": f"a.v {words}"}).defines == defines


@given(st.lists(st.text("ab/#*'\"\\ +=$", min_size=1)))
def test_any_word_can_be_quoted(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / f"quoted{os.getpid()}.f"
    escaped = (each.replace("\\", "\\\\").replace('"', '\\"') for each in words)
    path.write_text(" // a comment\n".join(f'"{each}"' for each in escaped))
    assert words_of(path) == words


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"-f list.f", "nest too deep"),
        (b"c.v", "c.v does not exist"),
        (b"-v c.v", "c.v does not exist"),
        (b"$NOT_SET/a.v", "NOT_SET, which is not set"),
        (b"-full64", "-full64 is not understood"),
        (b"+notimingcheck", r"\+notimingcheck is not understood"),
        (b"-GW=3", "`parameters` sets"),
        (b"-y", "-y ends the file"),
        (b"+define+W=(A+1)", "after -D if the text has a"),
        (b'\n"a.v', "list.f:2: a quote starts here"),
        (b"/* a.v", "list.f:1: a comment starts here"),
        (b"// nothing", "has no sources"),
        ("a.v".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_list(content, phrase, tmp_path):
    with pytest.raises(UsageError, match=phrase):
        design_of(tmp_path, {"list.f": content})


LIBRARIES = {
    "own.v": leaf(1),
    "two.v": leaf(2) + leaf(9, "other"),
    "three.v": leaf(3),
    "a/leaf.v": leaf(4),
    "a/leaf.sv": leaf(5),
    "a/unused.v": "not Verilog",
    "b/leaf.vlib": leaf(6),
    "c/leaf.sv": "module leaf; p::word_t y; inner u(); endmodule",
    "c/inner.v": leaf(1, "inner") + leaf(1, "top"),
    "c/p.sv": "package p; typedef logic [q::BITS-1:0] word_t; endpackage",
    "c/q.sv": "package q; localparam BITS = 7; endpackage",
    "macro.v": "module unused;\n`define BITS 8\nendmodule",
    "needs_macro.v": "module leaf; wire [`BITS-1:0] y; endmodule",
    "package.sv": "package p; typedef logic [9:0] word_t; endpackage",
}


@pytest.mark.parametrize(
    ("words", "bits"),
    [
        ("-v two.v own.v top.sv", 1),
        ("top.sv -y a own.v", 1),
        ("-v two.v -v three.v top.sv", 2),
        ("-v three.v -v two.v top.sv", 3),
        ("-y a -v three.v -v top.sv", 3),
        ("-y a top.sv", 4),
        ("+incdir+a top.sv", 4),
        ("-y a top.sv +libext+.sv+.v", 5),
        ("-y absent -y b -y a +libext+.vlib top.sv", 6),
        ("-y c top.sv", 7),
        ("-v macro.v needs_macro.v top.sv", 8),
        ("-v needs_macro.v macro.v top.sv", 8),
        ("-y c -v package.sv c/leaf.sv top.sv", 10),
    ],
)
def test_a_library_gives_only_what_the_sources_lack(words, bits, tmp_path):
    assert leaf_bits(tmp_path, {**LIBRARIES, "list.f": words}) == bits


def test_a_library_serves_each_tools_branch_and_packages_come_first(tmp_path):
    top = "module top;\n`ifdef VERILATOR\nleaf u();\n`endif\nendmodule"
    design = design_of(tmp_path, {**LIBRARIES, "top.sv": top, "list.f": "-y c top.sv"})
    names = [Path(each).name for each in design.sources]
    assert names == ["top.sv", "q.sv", "p.sv", "leaf.sv", "inner.v"]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (leaf(2), "again.sv:1: module leaf is defined twice, here and at .*own.v:1"),
        ("`ifdef VERILATOR\n" + leaf(2) + "`endif", "module leaf is defined twice"),
        ('`include "own.v"', "list or include that file only once"),
        ("package p; endpackage\n" * 2, "again.sv:2: package p is defined twice"),
        ("interface i; endinterface\n" * 2, "interface i is defined twice"),
    ],
)
def test_a_second_definition_is_refused(text, phrase, tmp_path):
    with pytest.raises(UsageError, match=phrase):
        leaf_bits(tmp_path, {"own.v": leaf(1), "again.sv": text, "list.f": "own.v again.sv top.sv"})


def test_a_second_definition_of_one_of_ours_is_refused(tmp_path):
    plant(tmp_path / "rtl", "npu_lookup")
    (plant(tmp_path / "rtl", "npu_ram") / "npu_ram.sv").rename(tmp_path / "rtl/sram.sv")
    done = npu_dv("regress", "--block", "lookup", "--rtl", "rtl", cwd=tmp_path)
    assert_refused(done, "module npu_ram is defined twice", "a file named npu_ram.sv")


@pytest.mark.parametrize(
    ("flag", "words", "places", "outcome"),
    [
        ("-F", "leaf.v", ["sub", "work"], 1),
        ("-F", "leaf.v", ["work"], "read this list with -f"),
        ("-f", "leaf.v", ["sub"], 1),
        ("-f", "leaf.v", ["work"], 2),
        ("-f", "-y .", ["work"], 2),
        ("-f", "leaf.v", [], "nor does"),
        ("-f", "leaf.v", ["sub", "work"], "can mean both"),
        ("-f", "-v leaf.v", ["sub", "work"], "can mean both"),
        ("-f", "-y .", ["sub", "work"], "can mean both"),
        ("-f", "+incdir+. ../wrap.sv", ["sub"], 1),
        ("-f", "+incdir+. ../wrap.sv", ["sub", "work"], "can mean both"),
        ("-f", "../sub/leaf.v", ["sub", "work"], 1),
    ],
)
def test_the_folder_that_paths_start_from(flag, words, places, outcome, tmp_path, monkeypatch):
    files = {f"{place}/leaf.v": leaf(1 + (place == "work")) for place in places}
    files |= {"list.f": f"top.sv {flag} sub/more.f", "sub/more.f": words}
    files |= {"wrap.sv": '`include "leaf.v"\n'}
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    if isinstance(outcome, int):
        assert leaf_bits(tmp_path, files) == outcome
    else:
        with pytest.raises(UsageError, match=outcome):
            leaf_bits(tmp_path, files)


@pytest.mark.parametrize("sim", some_long(["icarus", "verilator"], "verilator"))
def test_every_tool_sees_the_same_design(sim, tmp_path):
    """The library's `limit` is wrong, its `through` is needed, and its `spare` cannot be built."""
    folder = copied("examples/own_rtl", tmp_path)
    limit = "module limit(output logic [7:0] y); assign y = {}; endmodule\n"
    edit(folder, "scaler.v", "-128 ? 8'h80", "-128 ? low")
    edit(folder, "scaler.v", "  function", "  wire [7:0] low;\n  passed u (.y(low));\n  function")
    edit(folder, "scaler.v", *adding('initial if (`NAME != "a b") $error("the macro changed");'))
    library = "module through(input [7:0] x, output [7:0] y); assign y = x; endmodule\n"
    files = {
        "scaler.vc": "-sv -v lib.v -y cells +define+LOW=8'h80 '-DNAME=\"a b\"' limit.v scaler.v",
        "limit.v": limit.format("`LOW"),
        "lib.v": limit.format(0) + library + "module spare; absent u(); endmodule\n",
        "cells/passed.v": "module passed(output [7:0] y); wire [7:0] x;\n"
        "limit u_limit(.y(x)); through u_through(.x, .y); endmodule\n",
    }
    written(folder, files)
    edit(folder, "scaler_design.py", "scaler.f", "scaler.vc")
    design = ("--design", "scaler_design.py")
    for command in (("formal",), ("regress", "--test", "rails", "--sim", sim)):
        done = npu_dv(*command, *design, cwd=folder)
        assert done.returncode == 0, done.output
    edit(folder, "lib.v", "y = x", "y = ~x")
    done = npu_dv("regress", "--test", "rails", "--sim", "icarus", *design, cwd=folder)
    assert done.returncode == 1 and "values differ" in done.stdout, done.output
    edit(folder, "lib.v", "y = ~x", "y = x")
    assert npu_dv("replay", "sim_build/failures/requant.rails-1.npz", cwd=folder).returncode == 0
    edit(folder, "lib.v", "y = x", "y = undeclared")
    assert_refused(npu_dv("regress", "--sim", "icarus", *design, cwd=folder), f"{folder}/lib.v:2")
