"""A map's words on the bus, a driver's mistakes, and maps as settings. No simulator runs."""

import asyncio

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_dv import BitField, Register
from npu_dv.kit.bench.register_access import RegisterAccess
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.register_map import RegisterMap
from npu_dv.kit.ports.registers import RegisterFile

CONTROL = {
    "start": BitField(0, access="pulse"),
    "enable": BitField(1),
    "done": BitField(2, access="w1c"),
    "armed": BitField(3, access="w0c"),
    "mode": BitField(4, 2),
    "busy": BitField(7, access="ro"),
    "offset": BitField(8, 8, signed=True),
}
MAP = {
    "control": Register(0x00, fields=CONTROL, reset=0x20),
    "version": Register(0x04, access="ro"),
    "source": Register(0x08, bits=64),
    "table": Register(0x10, count=(2, 2), fields={"a": BitField(0, 4), "b": BitField(4, 4)}),
    "doorbell": Register(0x40, access="wo"),
}


class Bus(RegisterAccess):
    """Plain memory behind the bus."""

    def __init__(self, declared, bits=32, response=0):
        super().__init__(RegisterMap(declared, bits, 16))
        self.size, self.response = bits // 8, response
        self.bytes, self.writes, self.polls = bytearray(1 << 16), [], []

    async def bus_write(self, writes):
        self.writes += writes
        for address, data, strobes in writes:
            for lane in (n for n in range(self.size) if strobes >> n & 1):
                self.bytes[address + lane] = data >> 8 * lane & 0xFF
        return [self.response] * len(writes)

    async def bus_read(self, addresses):
        words = (self.bytes[each : each + self.size] for each in addresses)
        return [(int.from_bytes(each, "little"), self.response) for each in words]

    async def bus_poll(self, address, mask, value, label):
        self.polls.append((address, mask, value))

    def fail(self, kind, *lines):
        raise AssertionError(*lines)


def test_fields_left_out_are_kept_or_do_nothing():
    bus = Bus(MAP)
    asyncio.run(bus.write(control={"start": 1, "enable": 1, "done": 1, "armed": 0}))
    asyncio.run(bus.write({"control.offset": -2}))
    bus.forget()
    asyncio.run(bus.write(control={}))
    assert bus.writes == [(0, 0x27, 15), (0, 0xFE2A, 15), (0, 0x28, 15)]


def test_wide_registers_and_arrays_are_written_in_order():
    bus = Bus(MAP)
    asyncio.run(bus.write(table=[[{"b": 1}, 0x23], [np.int8(4)]], source=np.uint64(2**63 + 5)))
    asyncio.run(bus.write({"table[0][1].a": 9}))
    words = [(0x10, 0x10), (0x14, 0x23), (0x18, 4), (8, 5), (12, 2**31), (0x14, 0x29)]
    assert [each[:2] for each in bus.writes] == words
    assert asyncio.run(bus.read("table.b")).tolist() == [[1, 2], [0, 0]]
    assert asyncio.run(bus.read("table[0, 1]")) == 0x29
    asyncio.run(bus.poll("control.offset", -1))
    asyncio.run(bus.poll("source", 2**32 + 2))
    assert bus.polls == [(0, 0xFF00, 0xFF00), (8, 2**32 - 1, 2), (12, 2**32 - 1, 1)]


def test_a_wide_bus_strobes_only_the_register():
    bus = Bus(MAP | {"version": Register(0x04)}, bits=64)
    asyncio.run(bus.write(version=7, control={"enable": 1}))
    assert [(each[0], each[2]) for each in bus.writes] == [(0, 0xF0), (0, 0x0F)]


@given(
    st.data(), st.sampled_from([8, 32, 64]), st.lists(st.integers(1, 70), min_size=1, max_size=5)
)
def test_each_field_reads_as_it_was_last_written(data, word_bits, widths):
    starts = np.cumsum([0, *widths]).tolist()
    fields = {f"f{n}": BitField(starts[n], x, signed=n % 2 == 1) for n, x in enumerate(widths)}
    address = data.draw(st.integers(0, 40))
    bus, held = Bus({"r": Register(address, starts[-1], fields=fields)}, word_bits), {}
    for name in data.draw(st.lists(st.sampled_from(list(fields)), min_size=1, max_size=6)):
        lowest = -(2 ** (fields[name].bits - 1)) * fields[name].signed
        held[name] = lowest + data.draw(st.integers(0, 2 ** fields[name].bits - 1))
        asyncio.run(bus.write(r={name: held[name]}))
    assert {name: asyncio.run(bus.read(f"r.{name}")) for name in held} == held
    whole = sum(held[n] % 2 ** fields[n].bits << fields[n].lsb for n in held)
    assert int.from_bytes(bus.bytes[:128], "little") == whole << 8 * address


MISTAKES = {
    "no register contrl; did you mean control": lambda bus: bus.write(contrl=1),
    "control has no field stat; did you mean start": lambda bus: bus.read("control.stat"),
    "source has no field low; it has none": lambda bus: bus.write(source={"low": 1}),
    "control.mode cannot hold 4; keep it within 0 to 3": lambda bus: bus.poll("control.mode", 4),
    "source cannot hold -1; .* signed=True": lambda bus: bus.write(source=-1),
    "source is given a float": lambda bus: bus.write(doorbell=1, source=1.0),
    "control has no field at bit 6": lambda bus: bus.write(control=0x41),
    "version is read-only": lambda bus: bus.write(version=1),
    "control.busy is read-only": lambda bus: bus.write(control={"busy": 0}),
    "doorbell cannot be read": lambda bus: bus.read("doorbell"),
    r"table is an array of shape \(2, 2\)": lambda bus: bus.write(table=3),
    "give a sequence that fits": lambda bus: bus.write(table=[[1, 2, 3]]),
    r"no table\[2\], as table has the shape": lambda bus: bus.read("table[2]"),
    "source is no array": lambda bus: bus.read("source[0]"),
    "poll one element": lambda bus: bus.poll("table", 1),
    "4 names no register": lambda bus: bus.read(4),
}


@pytest.mark.parametrize("said", MISTAKES)
def test_a_drivers_mistake_is_refused_before_any_write(said):
    bus = Bus(MAP)
    with pytest.raises(UsageError, match=said):
        asyncio.run(MISTAKES[said](bus))
    assert not bus.writes


def test_an_error_response_names_the_register():
    with pytest.raises(AssertionError, match="write to source at 0x8 was answered with SLVERR"):
        asyncio.run(Bus(MAP, response=2).write(source=1))


WRONG_MAPS = {
    "b at 0x2 overlaps a at 0x0": lambda: {"a": Register(0), "b": Register(2, 8)},
    "a.y at 0x0 overlaps a.x": lambda: {
        "a": Register(0, fields={"x": BitField(0, 2), "y": BitField(1)})
    },
    "x ends at bit 32": lambda: {"a": Register(0, fields={"x": BitField(31, 2)})},
    "is no field": lambda: {"a": Register(0, fields={"x": (0, 1)})},
    "access is 'RW'; use one of": lambda: {"a": Register(0, access="RW")},
    "the reset value of a is 256": lambda: {"a": Register(0, 8, reset=256)},
    "beyond the bus's 8 address bits": lambda: {"a": Register(0xFC, 64)},
    "count is 0": lambda: {"a": Register(0, count=0)},
}


@pytest.mark.parametrize("said", WRONG_MAPS)
def test_a_wrong_map_is_refused(said):
    with pytest.raises(UsageError, match=said):
        RegisterMap(WRONG_MAPS[said](), 32, 8)


def test_as_settings_the_writable_fields_are_operands():
    class Wiring:
        def within_ranges(self, operand):
            return operand

    file = RegisterFile({n: MAP[n] for n in ("control", "version", "doorbell")}, Wiring(), 32, 8)
    values = {"control_enable": 1, "control_mode": 3, "control_offset": -1, "doorbell": 9}
    assert [each.name for each in file.operands] == list(values)
    steps = file.steps(values, True, strobes=False, ordered=True)
    assert [[(n.address, n.data, n.mask) for n in accesses] for _, _, accesses in steps] == [
        [(0, 0x20, 0xFFBF)],
        [(0, 0xFF3A, 0xFF32), (0x40, 9, 2**32 - 1)],
        [(0, 0xFF32, 0xFF32)],
    ]


def test_what_the_driver_checks_is_not_named_as_unchecked():
    declared = {name: Register(4 * n, 1, access="pulse", reset=0) for n, name in enumerate("ab")}
    assert RegisterMap(declared, 32, 8, checked_by_driver=["a"]).unchecked == ["writes to b"]
    with pytest.raises(UsageError, match="'c', which the map lacks"):
        RegisterMap(declared, 32, 8, checked_by_driver=["c"])
