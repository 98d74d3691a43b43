"""Rewrites generator functions, which the sandbox lacks, so that they stay lazy.

The body moves into an inner function `_step`, and its variables stay in the outer one. Each `yield` has a number. To
yield is to note that number in `_at` and return. The next call of `_step` walks down to that `yield`, passing over
every statement and test on the way while `_at` is set, and clears `_at` there.
"""

import ast
from itertools import count, groupby

from gateway.scripts.translation.nodes import (
    Function,
    Rewriter,
    Unsupported,
    expression,
    name_bound_by,
    statements,
    walk_scope,
)
from gateway.scripts.translation.statements import expand_with

GENERATOR = """
{names} = None
{kind} _step(_generator):
    nonlocal {shared}
    BODY
    return _support.END
return _support.{wrapper}(_step)
"""
YIELD = """
if not _at:
    _yielded = VALUE
    _at = {number}
    return _yielded
_at = None
TARGET = _generator.receive()
"""
FOR = """
if not _at:
    {items} = {start}(ITERABLE)
while _at or ({item} := {advance}({items})) is not _support.END:
    if not _at:
        TARGET = {item}
    BODY
"""


class Generators(Rewriter):
    def visit_FunctionDef(self, node: Function) -> Function:
        self.generic_visit(node)
        if not _yields(*node.body):
            return node
        declarations = [each for each in walk_scope(*node.body) if isinstance(each, ast.Global | ast.Nonlocal)]
        declared = {name for each in declarations for name in each.names}
        parameters = {each.arg for each in walk_scope(node.args) if isinstance(each, ast.arg)}
        _Returns().generic_visit(node)
        body = _Resumable().block(node.body)
        names = {name for each in walk_scope(*body) if (name := name_bound_by(each))} - declared - parameters
        is_async = isinstance(node, ast.AsyncFunctionDef)
        template = GENERATOR.format(
            names=" = ".join(sorted(names)),
            shared=", ".join(sorted(names | parameters)),
            kind="async def" if is_async else "def",
            wrapper="AsyncGenerator" if is_async else "Generator",
        )
        node.body = statements(template, node, BODY=body)
        return ast.copy_location(ast.FunctionDef(**dict(ast.iter_fields(node))), node)

    visit_AsyncFunctionDef = visit_FunctionDef


class _Returns(Rewriter):
    """Makes `return` end the generator, and drops annotations, which a `nonlocal` name cannot have."""

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        return statements("VALUE\nreturn _support.END", node, VALUE=node.value or ast.Constant(None))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        return ast.copy_location(ast.Assign([node.target], node.value) if node.value else ast.Pass(), node)

    def visit_FunctionDef(self, node: ast.stmt) -> ast.stmt:
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef


class _Resumable:
    """Rewrites the statements of one generator."""

    def __init__(self) -> None:
        self._last_yield = 0
        self._variables = count()

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        result = []
        for has_yield, group in groupby(body, _yields):
            run = list(group)
            if not has_yield:
                result += statements("if not _at:\n BODY", run[0], BODY=run)
                continue
            for node in run:
                first = self._last_yield + 1
                inner = self._statement(node)
                result += statements(f"if not _at or {first} <= _at <= {self._last_yield}:\n BODY", node, BODY=inner)
        return result

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Expr(value=ast.Yield() as value):
                return self._yield(value, expression("_yielded", node))
            case ast.Assign(targets=[target], value=ast.Yield() as value):
                return self._yield(value, target)
            case ast.Expr(value=ast.YieldFrom(value=items)):
                return self._statement(statements("for _item in ITEMS: yield _item", node, ITEMS=items)[0])
            case ast.If() | ast.While():
                node.body = self.block(node.body)
                node.test = expression(f"_at <= {self._last_yield} if _at else TEST", node, TEST=node.test)
                node.orelse = self.block(node.orelse)
                return [node]
            case ast.For() | ast.AsyncFor() if not _yields(*node.orelse):
                return self._for(node)
            case ast.With() | ast.AsyncWith():
                return self.block(expand_with(node, self._variables, "_generator"))
            case ast.Try() if not _yields(*node.finalbody):
                return [self._try(node)]
        raise Unsupported(node, "This use of `yield` is not supported.", "Append to a list, and return that.")

    def _yield(self, node: ast.Yield, target: ast.expr) -> list[ast.stmt]:
        self._last_yield += 1
        value = node.value or ast.Constant(None)
        return statements(YIELD.format(number=self._last_yield), node, VALUE=value, TARGET=target)

    def _for(self, node: ast.For | ast.AsyncFor) -> list[ast.stmt]:
        number = next(self._variables)
        start, advance = (
            ("iter", "_support.advance") if isinstance(node, ast.For) else ("_support.aiter", "await _support.advance")
        )
        template = FOR.format(items=f"_items{number}", item=f"_item{number}", start=start, advance=advance)
        setup, loop = statements(template, node, ITERABLE=node.iter, TARGET=node.target, BODY=self.block(node.body))
        assert isinstance(loop, ast.While)
        loop.orelse = node.orelse
        return [setup, loop]

    def _try(self, node: ast.Try) -> ast.Try:
        """Rewrite a `try`. The way back into a handler is to raise its exception again."""
        node.body = self.block(node.body)
        first = self._last_yield + 1
        error = f"_error{next(self._variables)}"
        for handler in node.handlers:
            handler.body = statements(f"{error} = _support.current_exception()", handler) + self.block(handler.body)
        node.body[:0] = statements(f"if _at and {first} <= _at <= {self._last_yield}: raise {error}", node)
        node.orelse = self.block(node.orelse)
        node.finalbody = self.block(node.finalbody)
        return node


def _yields(*nodes: ast.AST) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in walk_scope(*nodes))
