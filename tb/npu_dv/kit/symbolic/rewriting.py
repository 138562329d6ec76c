"""Compiles a function again, so that its calls, indices and branches go through runtime.py.

Python offers no hook for `int(x)`, `np.asarray(x)` or `TABLE[x]`, and none to join the two ways of
an `if`. All else in the function stays as it is, and so do its file and its lines.
"""

import ast
import copy
import functools
import linecache
from types import CellType, CodeType, FunctionType
from typing import Any

from npu_dv.kit.symbolic.scopes import SCOPES, bound_in, has, own_nodes, temporaries

RUNTIME = "_following_"
_OUTCOME, _PART, _TEST = (RUNTIME + name for name in ("outcome", "part", "test"))
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_NEED_THEIR_FRAME = ("super", "locals", "globals", "vars", "eval", "exec")


def _parsed(text: str, at: Any) -> Any:
    """Statements that seem to stand where another node does."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            node.lineno = node.end_lineno = at.lineno  # type: ignore[attr-defined]
            node.col_offset = node.end_col_offset = 0  # type: ignore[attr-defined]
    return tree.body


def _through(name: str, at: ast.AST, *arguments: ast.expr) -> ast.Call:
    call: ast.Call = _parsed(f"{RUNTIME}.{name}()", at)[0].value
    call.args = list(arguments)
    return call


def _binding(names: Any) -> str:
    """A statement that only makes the names local."""
    return f"if False: {' = '.join([*sorted(names), 'None'])}"


class _Escapes(ast.NodeTransformer):
    """Within a part that has become a function, `return`, `break` and `continue` are its result."""

    def __init__(self) -> None:
        self.loops, self.found = 0, set[str]()

    def visit(self, node: Any) -> Any:
        if isinstance(node, (*SCOPES, ast.expr)):
            return node
        if isinstance(node, ast.For | ast.While):
            self.loops += 1
            node.body = [self.visit(each) for each in node.body]
            self.loops -= 1
            node.orelse = [self.visit(each) for each in node.orelse]
            return node
        is_jump = isinstance(node, ast.Break | ast.Continue) and not self.loops
        if not is_jump and not isinstance(node, ast.Return):
            return self.generic_visit(node)
        self.found.add(word := type(node).__name__.lower())
        (result,) = _parsed(f"return {word!r}, None", node)
        result.value.elts[1] = getattr(node, "value", None) or result.value.elts[1]
        return result


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.globals: set[str] = set()
        self.first: str | None = None
        self.temporaries: dict[ast.AST, set[str]] = {}  # of each loop

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer, nodes = (self.globals, self.first), list(own_nodes(node))
        self.globals = {name for n in nodes if isinstance(n, ast.Global) for name in n.names}
        shared = {name for n in nodes if isinstance(n, ast.Nonlocal) for name in n.names}
        self.first = next((n.arg for n in (*node.args.posonlyargs, *node.args.args)), None)
        local = bound_in(ast.Module(node.body, [])) - self.globals - shared
        for loop in (n for n in nodes if isinstance(n, ast.For | ast.While)):
            self.temporaries[loop] = temporaries(loop, node) & local
        node.body = self._block(node.body) + _parsed(_binding(local), node)
        self.globals, self.first = outer
        return node

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        block = ast.Module(statements, [])
        self.generic_visit(block)
        return block.body

    def _apart(
        self,
        body: list[Any],
        *arguments: ast.expr,
        by: str = "part",
        own: Any = (),
        taken: Any = (),
    ) -> Any:
        """The statements as a function, which can be run once for each way."""
        at, escapes = body[0], _Escapes()
        names = bound_in(ast.Module(body, [])) - {*own, _OUTCOME, _PART}
        lines = [f"def {_PART}({_TEST}=None{''.join(f', {n}={n}' for n in sorted(taken))}):"]
        lines += [f" {'global' if n in self.globals else 'nonlocal'} {n}" for n in sorted(names)]
        lines += [f" {_binding(own)}", " return 'next', None"]
        lines += [f"{_OUTCOME} = {RUNTIME}.{by}({_PART})"]
        part, call = _parsed("\n".join(lines), at)
        part.body[-1:-1] = [escapes.visit(each) for each in body]
        call.value.args += arguments
        actions = {"return": f"return {_OUTCOME}[1]", "break": "break", "continue": "continue"}
        after = [f"if {_OUTCOME}[0] == {word!r}: {actions[word]}" for word in sorted(escapes.found)]
        return [part, call, *_parsed("\n".join(after), at)]

    def _can_stand_apart(self, node: ast.AST) -> bool:
        return not has(node, ast.Yield, ast.YieldFrom, ast.Await, ast.Global, ast.Nonlocal)

    def visit_If(self, node: ast.If) -> Any:
        self.generic_visit(node)
        if not self._can_stand_apart(node):
            return node
        test, node.test = node.test, _parsed(_TEST, node)[0].value
        return self._apart([node], test)

    def _loop(self, node: ast.For | ast.While) -> Any:
        ends = has(node, ast.Break)
        self.generic_visit(node)
        if not self._can_stand_apart(node):
            return node
        own, targets = self.temporaries[node], ast.Expr(getattr(node, "target", ast.Constant(0)))
        node.body = self._apart(node.body, by="turn", own=own, taken=own & bound_in(targets))
        return self._apart([node]) if ends or isinstance(node, ast.While) else node

    visit_For = visit_While = _loop  # noqa: N815

    def _statement(self, node: ast.stmt) -> Any:
        self.generic_visit(node)
        return self._apart([node]) if self._can_stand_apart(node) else node

    visit_Assert = visit_Match = _statement  # noqa: N815

    def visit_Try(self, node: ast.Try) -> Any:
        if node.handlers:
            text = f"try: pass\nexcept {RUNTIME}.NOT_THEIRS: raise"
            node.handlers.insert(0, _parsed(text, node)[0].handlers[0])
        return self._statement(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return self.generic_visit(ast.copy_location(plain, node))

    def _merged(self, node: ast.expr) -> ast.expr:
        if has(node, ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await):
            return node
        function = _parsed("lambda: 0", node)[0].value
        function.body = node
        return _through("merged", node, function)

    def _expression(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        return self._merged(node)

    visit_IfExp = visit_BoolOp = _expression  # noqa: N815

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        (*others, test), last = node.ops, node.comparators[-1]
        is_flag = isinstance(last, ast.Constant) and isinstance(last.value, bool)
        if is_flag and not others and isinstance(test, ast.Is | ast.IsNot):
            same = _through("is_constant", node, node.left, last)
            return same if isinstance(test, ast.Is) else _through("negated", node, same)
        branches = len(node.ops) > 1 or isinstance(node.ops[0], ast.In | ast.NotIn)
        return self._merged(node) if branches else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _through("negated", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        node.value = _through("indexed", node, node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = getattr(node.func, "id", None)
        filtered = [n for n in node.args if isinstance(n, _COMPREHENSIONS) and n.generators[-1].ifs]
        if (
            name == "sum"
            and filtered
            and isinstance(own := filtered[0], ast.GeneratorExp | ast.ListComp)
        ):
            for test in reversed(own.generators[-1].ifs):  # a term that is left out is one of 0
                own.elt = ast.copy_location(ast.IfExp(test, own.elt, ast.Constant(0)), test)
            own.generators[-1].ifs = []
        self.generic_visit(node)
        if name == "super" and not node.args and self.first:
            node.args = _parsed(f"__class__, {self.first}", node)[0].value.elts
        if name not in _NEED_THEIR_FRAME:
            node.func = _through("callee", node, node.func)
        return self._merged(node) if filtered else node


@functools.cache
def _definitions(source: str) -> list[ast.FunctionDef | ast.Lambda]:
    return [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef | ast.Lambda)]


def _definition(code: CodeType) -> ast.FunctionDef | ast.Lambda | None:
    spans = [n for n in code.co_positions() if None not in n and n[2:] != (0, 0)]

    def is_it(node: Any) -> bool:
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            return node.name == code.co_name and first == code.co_firstlineno
        if code.co_name != "<lambda>" or node.lineno != code.co_firstlineno:
            return False
        start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        inside = all(start <= (n[0], n[2]) and (n[1], n[3]) <= end for n in spans)
        return inside and not any((n[0], n[2]) == start and (n[1], n[3]) == end for n in spans)

    found = list(filter(is_it, _definitions("".join(linecache.getlines(code.co_filename)))))
    return found[-1] if found else None  # the innermost of lambdas on one line


def _inner(code: CodeType) -> CodeType:
    return next(each for each in reversed(code.co_consts) if isinstance(each, CodeType))


@functools.cache
def _recompiled(code: CodeType, _file: str) -> CodeType | None:
    """Code objects of different files may be equal."""
    if (found := _definition(code)) is None:
        return None
    # A class of the same name keeps private names as they were.
    owners = [n for n in code.co_qualname.split(".")[:-1] if n.isidentifier()] or ["_"]
    free = ", ".join(dict.fromkeys((RUNTIME, "__class__", *code.co_freevars)))
    text = f"class {owners[-1]}:\n def outer({free}):\n  def {RUNTIME}function(): return 0"
    tree = ast.Module(_parsed(text, found), [])
    function = tree.body[0].body[0].body[0]  # type: ignore[attr-defined]
    own = copy.deepcopy(found)
    function.args = own.args
    function.args.defaults, function.args.kw_defaults = [], [None] * len(own.args.kwonlyargs)
    for each in ast.walk(function.args):
        if isinstance(each, ast.arg):
            each.annotation = None
    if isinstance(own, ast.Lambda):
        function.body[0].value = own.body
    else:
        function.body = own.body
    _Rewriter().visit(function)
    module = compile(ast.fix_missing_locations(tree), code.co_filename, "exec", dont_inherit=True)
    return _inner(_inner(_inner(module))).replace(co_name=code.co_name)


_MADE: set[int] = set()


def _remember(code: CodeType) -> None:
    if id(code) not in _MADE:
        _MADE.add(id(code))
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                _remember(inner)


def rewritten(function: FunctionType, runtime: Any) -> FunctionType:
    """One without source stays as it is: its operators and branches are still followed."""
    old = function.__code__
    if id(old) in _MADE or (code := _recompiled(old, old.co_filename)) is None:
        return function
    _remember(code)
    cells = dict(zip(old.co_freevars, function.__closure__ or (), strict=True))
    cells[RUNTIME] = CellType(runtime)
    closure = tuple(cells.get(name) or CellType() for name in code.co_freevars)
    result = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result
