"""Rewrites `del`, `async with` and `async for`, and keeps the line of an error that passes a `try`."""

import ast
from collections.abc import Iterator
from itertools import count
from typing import Any

from gateway.scripts.translation.nodes import (
    SCOPES,
    Rewriter,
    Unsupported,
    expression,
    statements,
)

WITH = """
{manager} = MANAGER
TARGET = {enter}()
{failed} = False
try:
    BODY
except BaseException as _raised:
    {failed} = True
    if not {exit}(type(_raised), _raised, None):
        raise
finally:
    if not {failed}:
        {exit}(None, None, None)
"""
ASYNC_FOR = """
{items} = _support.aiter(ITERABLE)
while ({item} := await _support.advance({items})) is not _support.END:
    TARGET = {item}
    BODY
"""
RAISE_AGAIN = """
_passing = None
try:
    BODY
except Exception as _escaped:
    _passing = _escaped
if _passing is not None:
    RAISES
    raise _passing
"""


class Statements(Rewriter):
    def __init__(self) -> None:
        self._variables = count()

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        return [each for target in node.targets for each in _delete(target)]

    def visit_AsyncWith(self, node: ast.AsyncWith) -> list[ast.stmt]:
        self.generic_visit(node)
        return expand_with(node, self._variables)

    def visit_AsyncFor(self, node: ast.AsyncFor) -> list[ast.stmt]:
        self.generic_visit(node)
        number = next(self._variables)
        template = ASYNC_FOR.format(items=f"_async_items{number}", item=f"_async_item{number}")
        setup, loop = statements(template, node, ITERABLE=node.iter, TARGET=node.target, BODY=node.body)
        assert isinstance(loop, ast.While)
        loop.orelse = node.orelse
        return [setup, loop]

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        self.generic_visit(node)
        if node.is_async:
            node.iter = expression("await _support.collect(ITEMS)", node.iter, ITEMS=node.iter)
            node.is_async = 0
        return node


class ErrorLines(Rewriter):
    """Keeps the line of an error that passes a `try`, for which the sandbox gives that of the last clause.

    Each statement inside notes its line, and a `try` around it all raises the error again from that line.
    """

    def visit_Try(self, node: ast.Try | ast.AsyncWith) -> list[ast.stmt]:
        marks = _LineMarks()
        body = marks.visit(node)
        raises = [statements(f"if _last_line == {line}: raise _passing", at)[0] for line, at in marks.lines.items()]
        return statements(RAISE_AGAIN, node, BODY=body, RAISES=raises)

    visit_AsyncWith = visit_Try


class _LineMarks(Rewriter):
    def __init__(self) -> None:
        self.lines: dict[int, ast.stmt] = {}

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr):
            return node
        if isinstance(node, SCOPES):
            return ErrorLines().visit(node)
        self._visit_inside(node)
        if not isinstance(node, ast.stmt):
            return node
        self.lines[node.lineno] = node
        return [*statements(f"_last_line = {node.lineno}", node), node]

    def _visit_inside(self, node: ast.AST) -> None:
        """Mark the blocks of a statement, but not a `finally`, which runs after the error."""
        if not isinstance(node, ast.Try):
            self.generic_visit(node)
            return
        finalbody = node.finalbody
        node.finalbody = []
        self.generic_visit(node)
        node.finalbody = finalbody


def expand_with(node: ast.With | ast.AsyncWith, numbers: Iterator[int], prefix: str = "") -> list[ast.stmt]:
    """Write a `with` as the `try` that it stands for. Its variables are named by the prefix and the next numbers."""
    body = node.body
    for item in reversed(node.items):
        manager = f"{prefix}_manager{next(numbers)}"
        method = f"await {manager}.__a" if isinstance(node, ast.AsyncWith) else f"{manager}.__"
        template = WITH.format(
            manager=manager, failed=f"{manager}_failed", enter=f"{method}enter__", exit=f"{method}exit__"
        )
        target = item.optional_vars or ast.Name("_entered", ast.Store())
        body = statements(template, node, MANAGER=item.context_expr, TARGET=target, BODY=body)
    return body


def _delete(target: ast.expr) -> list[ast.stmt]:
    match target:
        case ast.Tuple(elts=targets) | ast.List(elts=targets):
            return [each for inner in targets for each in _delete(inner)]
        case ast.Name():
            return statements("NAME = None", target, NAME=target)
        case ast.Subscript(value=owner, slice=ast.Slice() as part):
            bounds = [bound or ast.Constant(None) for bound in (part.lower, part.upper, part.step)]
            key: ast.expr = ast.Call(expression("slice", target), bounds, [])
            return statements("_support.delete(OWNER, KEY)", target, OWNER=owner, KEY=key)
        case ast.Subscript(value=owner, slice=key):
            return statements("_support.delete(OWNER, KEY)", target, OWNER=owner, KEY=key)
    raise Unsupported(target, "`del` of an attribute is not supported.", "Set it to None.")
