"""What the tests that come from a register map may do to each field, and what they leave out."""

from collections import defaultdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from npu_dv.kit.ports.register_map import Part, RegisterMap, Word

_PASSIVE = ("ro", "rc", "w1c", "w0c")  # a write to these cannot set the design going


def may_read(word: "Word") -> bool:
    """A read of an untested register might take a value from a queue."""
    return all(each.register.tested for each in word.parts)


def has_reset(part: "Part") -> bool:
    return part.tested and part.readable and part.reset is not None


def is_steady(part: "Part") -> bool:
    """Only the bus changes it while the design is idle."""
    return part.tested and part.readable and not part.volatile


def is_exercised(part: "Part") -> bool:
    """It is given any value."""
    return is_steady(part) and part.access != "pulse"


def is_probed(part: "Part") -> bool:
    """It is written while it still has its reset value, which even a volatile field keeps."""
    return has_reset(part) and part.access in _PASSIVE


def is_passive(word: "Word") -> bool:
    return may_read(word) and all(each.access in _PASSIVE for each in word.parts)


def may_write(word: "Word") -> bool:
    """Any write might start a design, so a word is written only if it has a plain setting, or
    nothing that acts."""
    acting = [each for each in word.parts if each.access not in _PASSIVE]
    if not may_read(word) or any(each.register.volatile for each in acting):
        return False
    if any(map(is_exercised, acting)):
        return True
    harmless = all(each.access == "pulse" and is_steady(each) for each in acting)
    return harmless and any(is_exercised(each) or is_probed(each) for each in word.parts)


def left_out(registers: "RegisterMap") -> list[str]:
    found: dict[str, list[str]] = defaultdict(list)
    for name, elements in registers.elements.items():
        for own in elements.flat[0].parts:
            gaps = {n: None for each in elements.flat for n in _gaps(registers, each.parts[own])}
            path = f"{name}.{own}" if own else name
            for gap in () if {name, path} & {*registers.checked_by_driver} else gaps:
                found[gap].append(path)
    return [f"{gap} {name}" for gap, names in found.items() for name in names]


def _gaps(registers: "RegisterMap", part: "Part") -> list[str]:
    words = registers.words_of(part)
    if not (part.tested and part.readable and all(map(may_read, words))):
        return ["register"]
    gaps = ["the reset value of"] * (part.reset is None)
    if not (all(map(may_write, words)) and (is_exercised(part) or is_probed(part))):
        return [*gaps, "writes to"]
    never_set = part.access in ("rc", "w1c", "w0c") and part.reset != part.ones
    return gaps + ["the clearing of"] * never_set
