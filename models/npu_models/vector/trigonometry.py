"""Sine and cosine of any finite number."""

import math

from npu_models.vector.values import SIGN, Value, int_add, int_multiply, int_subtract, select

# 1 / (2 pi) to 200 binary places, as seven words: so the first starts with 24 zeros
_TURNS = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E4107F
_WORDS = [_TURNS >> shift & 0xFFFF_FFFF for shift in range(192, -1, -32)]
QUARTER = 1 << 30


def _phase(size: Value) -> Value:
    """The fraction of a turn, in 32 bits, of an angle of at least 0.5.

    The angle is a 24-bit integer times a power of two. That power picks the bits of 1 / (2 pi)
    that matter, as all higher ones only add whole turns.
    """
    exponent = size.exponent()
    digits, start = size.scaled(int_subtract(23, exponent)), int_add(exponent, 1)
    odd, second, fifth, rest = start & 32, start & 64, start & 128, start ^ 31

    def word(n: int) -> Value:
        low, high = (select(odd, _WORDS[n + k + 1], _WORDS[n + k]) for k in (0, 2))
        return select(fifth, _WORDS[n + 4], select(second, high, low))

    words = [word(n) for n in range(3)]
    whole, fraction = ((words[n] << start) | (words[n + 1] >> 1 >> rest) for n in (0, 1))
    integer = digits.as_integer()
    phase = int_add(int_multiply(integer, whole), int_multiply(integer, whole >> 24) << 24)
    return int_add(phase, (digits * (fraction >> 8).as_float() * 2.0**-24).as_integer())


def _wave(x: Value, lead: int) -> Value:
    """sin(|x| + lead), with the lead in the units of a phase."""
    size = abs(x)
    small, phase = size < 0.5, _phase(size)
    # Adding size - size makes NaN of an infinity.
    r = select(small, size, (phase << 2).as_float() * (math.tau / 2**34) + (size - size))
    quadrant = select(small, lead, int_add(phase, lead + QUARTER // 2))
    square = r * r
    odd, even = ([(-1) ** (n // 2) / math.factorial(n) for n in range(k, 11, 2)] for k in (3, 0))
    sine, cosine = r + r * square * square.polynomial(*odd), square.polynomial(*even)
    return select(quadrant & QUARTER, cosine, sine) ^ (quadrant & SIGN)


def sin(x: Value) -> Value:
    return _wave(x, 0) ^ (x & SIGN)


def cos(x: Value) -> Value:
    return _wave(x, QUARTER)
