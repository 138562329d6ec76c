"""Terms as C++ on vectors, with no branch. enumeration.h has the words that it uses."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.enumeration_space import LANES, Space
from npu_dv.kit.logic.terms import Term

_HEADER = Path(__file__).with_name("enumeration.h")
_EXACT_IN_A_DOUBLE = 52
_PLAIN = {
    kinds.ADD: "{} + {}",
    kinds.SUBTRACT: "{} - {}",
    kinds.AND: "{} & {}",
    kinds.OR: "{} | {}",
    kinds.XOR: "{} ^ {}",
    kinds.INVERT: "~{}",
    kinds.LESS: "{} < {} ? all(1) : all(0)",
    kinds.EQUAL: "{} == {} ? all(1) : all(0)",
    kinds.ITE: "{} ? {} : {}",
}


class Source:
    """`search` gives the first step in which some lane's condition is `wanted`, or -1.

    `probe` runs the same lines for one lane, and gives every term in 128 bits.
    """

    def __init__(self, space: Space) -> None:
        self._space, self._width = space, space.width
        self._names = {term: f"t{place}" for place, term in enumerate(space.terms)}
        self._tables: list[str] = []
        self._lines = {n: f"const V {self._name(n)} = {self._expression(n)};" for n in space.terms}

    def __str__(self) -> str:
        head = f"#define WIDTH {self._width}", _HEADER.read_text()
        return "\n".join([*head, *self._tables, *self._search(), *self._probe(), ""])

    def _search(self) -> Iterator[str]:
        space, names = self._space, self._names
        # What the other variables do not change is worked out once, for all their values.
        once = {n for n in space.terms if n not in space.repeated and space.across}
        inner = [n for n in space.terms if n in space.varying and n not in once]
        used = {space.condition, *(each for term in inner for each in term.args)}
        kept = [names[n] for n in space.terms if n in once and n in used and n in space.varying]
        lanes = f"for (int lane = 0; lane < {LANES}; lane += N) {{"
        yield 'extern "C" int64_t search(int64_t step, int64_t end, int32_t wanted) {'
        yield from (f"static V kept_{each}[{LANES} / N];" for each in kept)
        yield f"while (step < end) {{ const int64_t first = step / {space.rounds} * {LANES};"
        yield from (lanes, *(line for term, line in self._lines.items() if term in once))
        yield from (f"kept_{each}[lane / N] = {each};" for each in kept)
        yield f"}} do {{ const int64_t turn = step % {space.rounds}; V found = all(0);"
        yield from (line for term, line in self._lines.items() if term not in space.varying)
        yield from (lanes, *(f"const V {each} = kept_{each}[lane / N];" for each in kept))
        yield from (self._lines[each] for each in inner)
        yield f"found |= {self._name(space.condition)} ^ all(!wanted); }}"
        yield "if (any(found)) return step;"
        yield f"}} while (++step < end && step % {space.rounds}); }} return -1; }}"

    def _probe(self) -> Iterator[str]:
        rounds, names = self._space.rounds, self._names.values()
        yield 'extern "C" void probe(int64_t step, int32_t chosen, __int128* out) {'
        yield f"const int64_t first = step / {rounds} * {LANES}, turn = step % {rounds};"
        yield "const int lane = chosen / N * N;"
        yield from self._lines.values()
        yield f"const V terms[] = {{{', '.join(names)}}};"
        yield "for (const V& term : terms) *out++ = term[chosen % N]; }"

    def _number(self, number: int) -> str:
        high, low = divmod(number % (1 << self._width), 1 << 64)
        return f"(T)((UT){high}ull << 64 | {low}ull)" if high else f"(T){low}ull"

    def _name(self, term: Term) -> str:
        return self._names.get(term) or f"all({self._number(term.lo)})"

    def _expression(self, term: Term) -> str:
        kind, width = term.kind, self._width
        args = [self._name(each) for each in term.args]
        widest = max((each.signed_bits for each in term.args), default=0)
        if kind in _PLAIN:
            return _PLAIN[kind].format(*args)
        if kind.c:
            names = [f"a{n}" for n in range(len(args))]
            return _lane_by_lane(kind.c(term, *names), args)
        if kind is kinds.VARIABLE:
            return f"all({self._number(term.lo)}) + {self._offset(term)}"
        if kind is kinds.MULTIPLY:
            return f"short_product({', '.join(args)})" if widest <= 32 else " * ".join(args)
        if kind is kinds.WRAP:
            bits, signed = term.detail
            if bits >= self._needed(term):
                return args[0]
            if signed:
                return f"{args[0]} << {width - bits} >> {width - bits}"
            return f"{args[0]} & {self._number((1 << bits) - 1)}"
        if kind is kinds.JOIN:
            return f"{args[0]} << {term.detail[0]} | " * (term.detail[0] < width) + args[1]
        if kind is kinds.SELECT:
            return self._selected(term, args[0], args[1:])
        if kind in (kinds.DIVIDE, kinds.REMAINDER):
            short = "short_" * (widest <= min(_EXACT_IN_A_DOUBLE, width - 1))
            quotient, (a, b) = _lane_by_lane(f"{short}quotient(a0, a1)", args), args
            return quotient if kind is kinds.DIVIDE else f"{b} ? {a} - {b} * {quotient} : all(0)"
        return self._shifted(term, *args)

    def _needed(self, term: Term) -> int:
        """The bits of a vector's number that must be right."""
        bits = self._space.needed[term]
        return bits if bits < term.signed_bits else self._width

    def _shifted(self, term: Term, x: str, amount: str = "") -> str:
        last = self._width - 1
        if term.kind is kinds.DROP:
            (count,) = term.detail  # before AVX-512, a shift that keeps the sign is slow
            unsigned = term.lo >= 0 or self._needed(term) + count <= self._width
            return f"(V)((U){x} >> {count})" if unsigned else f"{x} >> {count}"
        within = amount if term.args[1].hi <= last else f"least({amount}, all({last}))"
        if term.kind is kinds.SHIFT_RIGHT:
            return f"{x} >> {within}"
        assert term.kind is kinds.SHIFT_LEFT, term
        return f"{x} << {within}" + f" & ({amount} <= {last})" * (within != amount)

    def _offset(self, variable: Term) -> str:
        space, count = self._space, self._space.counts[variable]
        if variable in space.across:
            return f"all(turn / {space.across[variable]} % {count})"
        drop, mask = space.along[variable].bit_length() - 1, space.mask(variable)
        # Vectors start at multiples of N, so the two parts share no bit.
        offset = f"((all(first + lane >> {drop}) | counting() >> {drop}) & {self._number(mask)})"
        if mask < count:
            return offset
        return f"((U){offset} < {count}u ? {offset} : all({self._number(count - 1)}))"

    def _selected(self, term: Term, index: str, options: Sequence[str]) -> str:
        if len(options) > 4 and all(each.kind is kinds.CONSTANT for each in term.args[1:]):
            numbers = ", ".join(self._number(each.lo) for each in term.args[1:])
            self._tables.append(f"const T table_{self._names[term]}[] = {{{numbers}}};")
            return _lane_by_lane(f"table_{self._names[term]}[a0]", [index])
        bit = 1
        while len(options) > 1:
            pairs = zip(options[::2], options[1::2], strict=False)
            odd = options[len(options) // 2 * 2 :]
            options, bit = [*(f"({index} & {bit} ? {b} : {a})" for a, b in pairs), *odd], bit * 2
        return options[0]


def _lane_by_lane(expression: str, arguments: Sequence[str]) -> str:
    """The expression is of the numbers a0, a1 and so on."""
    parameters = ", ".join(f"T a{n}" for n in range(len(arguments)))
    return f"each([]({parameters}) -> T {{ return {expression}; }}, {', '.join(arguments)})"
