"""Which names a piece of source binds, and which of them it keeps to itself."""

import ast
from collections.abc import Iterator, Sequence

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Its nodes, but for those within another scope."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, SCOPES):
            yield from own_nodes(child)


def has(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(each, kinds) for each in own_nodes(node))


def bound_in(node: ast.AST) -> set[str]:
    nodes = list(own_nodes(node))
    loops = (n.target for n in nodes if isinstance(n, ast.comprehension))
    inner = {id(name) for target in loops for name in ast.walk(target)}
    names = set()
    for each in nodes:
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            names |= set() if id(each) in inner else {each.id}
        elif isinstance(each, ast.alias):
            names.add((each.asname or each.name).partition(".")[0])
        elif isinstance(name := getattr(each, "name", None) or getattr(each, "rest", None), str):
            names.add(name)
    return names


def _mentions(node: ast.AST, name: str) -> int:
    return sum(isinstance(each, ast.Name) and each.id == name for each in ast.walk(node))


def _is_assigned_first(statements: Sequence[ast.stmt], name: str) -> bool:
    first = next((each for each in statements if _mentions(each, name)), None)
    if isinstance(first, ast.If):
        ways = (_is_assigned_first(each, name) for each in (first.body, first.orelse))
        return not _mentions(first.test, name) and all(ways)
    if not isinstance(first, ast.Assign):
        return False
    uses = (n.ctx for n in ast.walk(first) if isinstance(n, ast.Name) and n.id == name)
    return all(isinstance(each, ast.Store) for each in uses)


def temporaries(loop: ast.For | ast.While, function: ast.AST) -> set[str]:
    """The names that each turn of a loop assigns before it reads them, and nothing else uses."""
    block, target = ast.Module(loop.body, []), getattr(loop, "target", ast.Pass())
    later = [n for n in ast.walk(block) if isinstance(n, (*SCOPES, ast.GeneratorExp))]
    return {
        name
        for name in bound_in(block)
        if _mentions(block, name) + _mentions(target, name) == _mentions(function, name)
        and (_mentions(target, name) or _is_assigned_first(loop.body, name))
        and not any(_mentions(each, name) for each in later)
    }
