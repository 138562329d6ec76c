"""Turns the harness's SystemVerilog into VHDL, so that each kind of port is written only once.

slang has worked out every width and conversion. Each expression becomes a vector, by functions of
hdl/npu_dv_support.vhd that treat X as Verilog does. Whatever is not known here raises an error.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from npu_dv.kit.core.errors import ToolError

_UNARY = {"LogicalNot": "(not any({}))", "BitwiseNot": "(not {})", "BitwiseOr": "any({})"}
_BINARY = {
    "LogicalAnd": "(any({}) and any({}))",
    "LogicalOr": "(any({}) or any({}))",
    "BinaryAnd": "({} and {})",
    "BinaryOr": "({} or {})",
    "BinaryXor": "({} xor {})",
    "Equality": "(not any({} xor {}))",
    "Inequality": "any({} xor {})",
    "CaseEquality": "identical({}, {})",
    "CaseInequality": "(not identical({}, {}))",
    "Add": "sum({}, {})",
    "Subtract": "difference({}, {})",
    "LogicalShiftRight": "shifted({}, {})",
}


def identifier(name: str) -> str:
    """Verilog tells cases apart, and allows more names."""
    return name if re.fullmatch(r"[a-z](_?[a-z0-9])*", name) else f"\\{name}\\"


class Translation:
    """Of a module's body: signals, continuous assignments, and registers on a rising edge."""

    def __init__(self, lines: Sequence[str], from_zero: Collection[str] = ()) -> None:
        """`from_zero` names the wires that are 0 until they are first driven."""
        import pyslang  # here, as no simulator process needs it

        text = "\n".join(["`timescale 1ps / 1ps", "module glue;", *lines, "endmodule"])
        tree, compilation = pyslang.syntax.SyntaxTree.fromText(text), pyslang.ast.Compilation()
        compilation.addSyntaxTree(tree)
        if errors := [each for each in compilation.getAllDiagnostics() if each.isError()]:
            told = pyslang.DiagnosticEngine.reportAll(tree.sourceManager, errors[:3])
            raise ToolError(f"the harness is not valid; rename the port or field:\n{told}")
        body = compilation.getRoot().topInstances[0].body
        self._context = pyslang.ast.EvalContext(body)
        self._from_zero = from_zero
        self.declarations: list[str] = []
        self.statements: list[str] = []
        for member in body:
            self._member(member)

    def _member(self, member: Any) -> None:
        match member.kind.name:
            case "Variable" | "Net":
                self._declare(member)
            case "ContinuousAssign":
                delay = f" after {self._number(member.delay.expr)} ps" if member.delay else ""
                self.statements.append(f"{self._assignment(member.assignment)}{delay};")
            case "ProceduralBlock" if member.body.timing.edge.name == "PosEdge":
                clock = identifier(member.body.timing.expr.symbol.name)
                self.statements += [f"process ({clock}) begin if rising_edge({clock}) then"]
                self.statements += [*self._statement(member.body.stmt), "end if; end process;"]
            case _:
                raise NotImplementedError(member.kind)

    def _declare(self, signal: Any) -> None:
        name, bits, start = identifier(signal.name), signal.type.bitWidth, ""
        if signal.name in self._from_zero:
            start = " := '0'" if bits == 1 else " := (others => '0')"
        if signal.initializer:
            value = self._value(signal.initializer, scalar=bits == 1)
            if signal.kind.name == "Net":
                self.statements.append(f"{name} <= {value};")
            else:
                start = f" := {value}"
        kind = "std_ulogic" if bits == 1 else f"bits({bits - 1} downto 0)"
        self.declarations.append(f"signal {name} : {kind}{start};")

    def _statement(self, statement: Any) -> Iterator[str]:
        match statement.kind.name:
            case "Block":
                yield from self._statement(statement.body)
            case "List":
                for each in statement.list:
                    yield from self._statement(each)
            case "Conditional":
                yield f"if is_true({self._vector(statement.conditions[0].expr)}) then"
                yield from self._statement(statement.ifTrue)
                if statement.ifFalse:
                    yield from ("else", *self._statement(statement.ifFalse))
                yield "end if;"
            case "ExpressionStatement" if statement.expr.isNonBlocking:
                yield f"{self._assignment(statement.expr)};"
            case _:
                raise NotImplementedError(statement.kind)

    def _assignment(self, assignment: Any) -> str:
        target, scalar = self._signal(assignment.left)
        return f"{target} <= {self._value(assignment.right, scalar=scalar)}"

    def _signal(self, expression: Any) -> tuple[str, bool]:
        """A signal or a part of one, and whether that is a std_ulogic."""
        if expression.kind.name == "NamedValue":
            return identifier(expression.symbol.name), expression.type.bitWidth == 1
        whole = identifier(expression.value.symbol.name)
        if expression.kind.name == "ElementSelect":
            return f"{whole}({self._number(expression.selector)})", True
        if expression.selectionKind.name != "Simple":
            raise NotImplementedError(expression.selectionKind)
        high, low = self._number(expression.left), self._number(expression.right)
        return f"{whole}({high} downto {low})", False

    def _value(self, expression: Any, *, scalar: bool) -> str:
        return f"only({self._vector(expression)})" if scalar else self._vector(expression)

    def _number(self, expression: Any) -> int:
        return int(expression.eval(self._context).value)

    def _vector(self, expression: Any) -> str:
        bits, constant = expression.type.bitWidth, expression.eval(self._context)
        if constant.value is not None and not constant.hasUnknown():
            return f'bits\'("{int(constant.value) % (1 << bits):0{bits}b}")'
        match expression.kind.name:
            case "NamedValue" | "ElementSelect" | "RangeSelect":
                name, scalar = self._signal(expression)
                return f"vector({name})" if scalar else name
            case "Conversion" if not expression.operand.type.isSigned:
                inner = self._vector(expression.operand)
                return (
                    inner if expression.operand.type.bitWidth == bits else f"fit({inner}, {bits})"
                )
            case "UnaryOp":
                return _UNARY[expression.op.name].format(self._vector(expression.operand))
            case "BinaryOp":
                sides = self._vector(expression.left), self._vector(expression.right)
                return _BINARY[expression.op.name].format(*sides)
            case "ConditionalOp":
                parts = (expression.conditions[0].expr, expression.left, expression.right)
                return f"chosen({', '.join(map(self._vector, parts))})"
            case "Concatenation":
                return _joined([self._vector(each) for each in expression.operands])
            case "Replication":
                return (
                    f"repeated({self._vector(expression.concat)}, {self._number(expression.count)})"
                )
        raise NotImplementedError(expression.kind)


def _joined(parts: Sequence[str]) -> str:
    """As a tree, since a beat may have thousands of lanes."""
    half = len(parts) // 2
    return f"bits'({_joined(parts[:half])} & {_joined(parts[half:])})" if half else parts[0]
