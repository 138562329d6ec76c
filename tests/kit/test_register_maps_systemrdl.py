"""What SystemRDL comes to, and the files that are refused."""

import subprocess
import sys

import pytest

from npu_dv import BitField, read_systemrdl
from npu_dv.kit.core.errors import UsageError
from support import written

ONE = "addrmap top { reg { field { %s } f[3:0] = 0; } r0; };\n"


def read(folder, text, **options):
    return read_systemrdl(written(folder, {"map.rdl": text}) / "map.rdl", **options)


def test_a_path_starts_from_the_calling_file():
    registers = read_systemrdl("designs/registers/register_block.rdl")
    assert registers["gain"].fields == {"value": BitField(0, 12, access="rw", reset=1, signed=True)}
    assert (registers["source"].address, registers["source"].bits) == (8, 64)


# A field's properties: its access, whether it is volatile and tested, and the same of its register
KINDS = {
    "hw = r;": ("rw", False, True, False, True),
    "": ("rw", True, True, False, True),
    "sw = r; hw = w;": ("ro", True, True, False, True),
    "sw = r; hw = na;": ("ro", False, True, False, True),
    "sw = w; hw = r;": ("wo", False, True, False, True),
    "sw = rw1; hw = r;": ("rw", True, True, False, True),
    "hw = r; swwe;": ("rw", True, True, False, True),
    "hw = r; counter;": ("rw", True, True, False, True),
    "hw = r; hwset; onwrite = woclr;": ("w1c", True, True, False, True),
    "hw = r; woset;": ("w1s", False, True, False, True),
    "hw = r; onwrite = wot;": ("w1t", False, True, False, True),
    "hw = r; onwrite = wzc;": ("w0c", False, True, False, True),
    "hw = r; onwrite = wclr;": ("rw", False, True, True, True),
    "sw = r; hw = r; onread = rclr;": ("rc", False, True, False, True),
    "sw = r; hw = r; onread = rset;": ("ro", True, False, False, True),
    "hw = r; swmod;": ("rw", False, True, True, True),
    "hw = r; swacc;": ("rw", False, True, False, False),
    "hw = r; donttest = 4'h2;": ("rw", False, False, False, True),
    "hw = r; dontcompare;": ("rw", False, False, False, True),
}


@pytest.mark.parametrize("properties", KINDS)
def test_each_kind_of_field(tmp_path, properties):
    register = read(tmp_path, ONE % properties)["r0"]
    field = register.fields["f"]
    found = field.access, field.volatile, field.tested, register.volatile, register.tested
    assert found == KINDS[properties]


def test_nesting_arrays_and_parameters(tmp_path):
    text = """
    reg word { field { hw = r; } v[`BITS]; };
    addrmap unit { word id; regfile { word a; word b[2][3] @ 0x10; } lane[2] @ 0x100 += 0x40; };
    addrmap chip #(longint unsigned N = 1) {
      unit core[N] @ 0x1000 += 0x400;
      regfile { donttest; word key; word gone; gone->ispresent = false; } secret @ 0x2000;
      word plain; alias plain word mirror;
      external mem { mementries = 100; memwidth = 24; } lut @ 0x4000;
    };
    addrmap other { word only; };
    """
    found = read(tmp_path, text, top="chip", parameters={"N": 3}, defines={"BITS": 5})
    assert list(found) == [
        *("core_id", "core_lane_a", "core_lane_b", "secret_key", "plain", "mirror", "lut")
    ]
    assert found["core_lane_b"].positions(32)[2, 1, 1, 2] == 8 * (0x1800 + 0x140 + 0x10 + 20)
    assert found["core_id"].fields["v"].bits == 5
    assert [name for name, each in found.items() if not each.tested] == ["secret_key", "mirror"]
    assert found["lut"].positions(32)[99] == 8 * (0x4000 + 4 * 99)


def test_a_file_as_windows_saves_it(tmp_path):
    text = '// <% no Perl %> `include "none"\n' + ONE % 'desc = "5 \xb5s";'
    clean = read(tmp_path, text)
    assert read(tmp_path, text.replace("\n", "\r\n").encode("utf-8-sig")) == clean
    assert read(tmp_path, text.encode("cp1252")) == clean


WRONG_FILES = {
    r"map.rdl:3: .*; correct the SystemRDL": '`include "good.rdl"\n\naddrmap { oops',
    r"inc/bad.rdl:2: .*nonsense": '\n\n\n`include "inc/bad.rdl"',
    r"map.rdl:2: npu-dv does not run embedded Perl": "\n<% print 1; %>",
    r"inc/perl.rdl:1: npu-dv does not run embedded Perl": '`include "inc/perl.rdl"',
    r"map.rdl:1: none.rdl is not found": '`include "none.rdl"',
    r"map.rdl:1: map.rdl includes itself": '`include "map.rdl"',
    r"map.rdl: it is binary or UTF-16": (ONE % "").encode("utf-16"),
    r"map.rdl: Could not find any 'addrmap'": "",
    r"map.rdl:1: brackets nest over 50 deep": ONE % f"reset = {'(' * 600}1{')' * 600};",
    r"map.rdl: it nests too deeply": ONE % f"reset = {'1 + ' * 1500}1;",
    r"map.rdl:1: r0: f has its highest bit first": (ONE % "").replace("3:0", "0:3"),
    r"map.rdl:1: r0: it has over 65,536 elements": (ONE % "").replace("r0", "r0[100000]"),
    r"two registers would be named a_b": (
        "reg t { field {} f; }; addrmap top { regfile { t b; } a; t a_b; };"
    ),
    r"lowest word first": (
        "addrmap top { bigendian; reg { regwidth = 64; accesswidth = 32; field {} f; } r0; };"
    ),
    # Neither file has a whole piece of Perl, but together they would.
    r"halves.rdl:1: ": '`include "inc/halves.rdl"\n/* */ // */ <% print 1; %>\n%>',
}


@pytest.mark.parametrize("said", WRONG_FILES)
def test_a_wrong_file_gets_one_error_and_runs_nothing(tmp_path, monkeypatch, capsys, said):
    others = {
        "good.rdl": "\n" * 9,
        "inc/bad.rdl": "\nreg x { field { nonsense; } f; };",
        "inc/perl.rdl": "<%=1%>",
        "inc/halves.rdl": "<% print 1;",
    }
    monkeypatch.setattr(subprocess, "run", None)
    with pytest.raises(UsageError, match=said):
        read(written(tmp_path, others), WRONG_FILES[said])
    assert capsys.readouterr() == ("", "")


def test_a_missing_file_and_a_missing_extra(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match=r"none\.rdl: No such file"):
        read_systemrdl("none.rdl")
    monkeypatch.setitem(sys.modules, "systemrdl.compiler", None)
    with pytest.raises(UsageError, match=r"map\.rdl: .*npu-dv\[rdl\]"):
        read(tmp_path, ONE % "")
