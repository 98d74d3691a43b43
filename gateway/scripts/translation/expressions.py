"""Rewrites the expressions that the sandbox lacks, or evaluates in another way than CPython."""

import ast
import collections
import datetime
import pathlib
import re
from collections.abc import Set

from gateway.scripts.translation.classes import EXCEPTIONS
from gateway.scripts.translation.imports import name_in_sandbox
from gateway.scripts.translation.nodes import Rewriter, call, expression, last_name, statements

TYPES_WITH_METHODS: tuple[type, ...] = (
    *(str, bytes, list, tuple, dict, set, frozenset, int, float, re.Match, pathlib.PosixPath),
    *(collections.Counter, collections.defaultdict, collections.deque),
    *(datetime.date, datetime.datetime, datetime.timedelta),
)
METHODS = {
    name: tuple(kind.__name__ for kind in TYPES_WITH_METHODS if callable(getattr(kind, name, None)))
    for owner in TYPES_WITH_METHODS
    for name in dir(owner)
    if not name.startswith("_") and callable(getattr(owner, name))
}
"""The built-in types that have each method. The sandbox can call these, but not pass them on as in `key=ages.get`."""

ADDED_ATTRIBUTES = frozenset(
    """__class__ __name__ __dict__ __next__ _make __getitem__ __contains__ translate maketrans format_map union
    intersection difference difference_update intersection_update isocalendar fromisocalendar utcnow utcfromtimestamp
    fromisoformat relative_to is_relative_to parents move_to_end popitem timetuple lastgroup msg lineno colno
    pos ctime to_bytes""".split()  # noqa: SIM905
)
"""What `guest/attributes.py` adds to built-in types."""
IN_SUPPORT = """callable vars exit quit aiter anext ascii enumerate zip reversed classmethod IOError UnicodeError
    ConnectionError""".split()  # noqa: SIM905
REPLACED_BUILTINS = {name: f"_support.{name}" for name in IN_SUPPORT} | {
    "getattr": "_attributes.get_attribute",
    "hasattr": "_attributes.has_attribute",
}

CONSUMERS = frozenset({"sum", "list", "tuple", "set", "dict", "sorted", "min", "max", "join", "Counter", "frozenset"})
"""Functions that read all of an iterable at once, so that it makes no difference whether it is lazy."""


class Expressions(Rewriter):
    def __init__(self, bound: Set[str], descriptors: Set[str], has_classes: bool, redirects: bool) -> None:
        self._bound = bound
        self._computed = ADDED_ATTRIBUTES | descriptors
        self._replaced = REPLACED_BUILTINS | ({"isinstance": "_support.isinstance"} if has_classes else {})
        if redirects:
            self._replaced["print"] = "_support.print_to"

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._replaced and node.id not in self._bound:
            return expression(self._replaced[node.id], node)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        name = node.attr
        if not isinstance(node.ctx, ast.Load) or (name not in METHODS and name not in self._computed):
            return node
        method = f"lambda self, /, *args, **kwargs: self.{name}(*args, **kwargs)"
        template = f"_attributes.read(OWNER, {name!r}, {METHODS.get(name, ())}, {method})"
        return expression(template, node, OWNER=node.value)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = last_name(node.func)
        match node:
            case ast.Call(ast.Name("any" | "all"), [ast.GeneratorExp(generators=[clause]) as items]):
                if name not in self._bound and _fits_in_lambda(items):
                    self.generic_visit(items)
                    return call(f"_support.{name}_of", node, _for_one_item(items.elt, clause, "ITEMS"), clause.iter)
        if isinstance(node.func, ast.Attribute) and name not in self._computed and not _names_type(node.func.value):
            node.func.value = self.visit(node.func.value)
        else:
            node.func = self.visit(node.func)
        node.args = [self._consumed(each) if name in CONSUMERS else self.visit(each) for each in node.args]
        node.keywords = [self.visit(each) for each in node.keywords]
        if not isinstance(node.func, ast.Name) or name in self._bound:
            return node
        if name == "object":
            return call("_support.Object", node)
        if name == "print" and any(keyword.arg == "file" for keyword in node.keywords):
            return call("_support.print_to", node, *node.args, keywords=node.keywords)
        if name in EXCEPTIONS and not _is_one_text(node.args):
            return call("_support.new_exception", node, node.func, *node.args)
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.Starred:
        node.value = self._consumed(node.value)
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        """Make a generator expression lazy. The sandbox makes a list of it."""
        self.generic_visit(node)
        if not _fits_in_lambda(node):
            return call("iter", node, node)
        items = node.elt
        for clause in reversed(node.generators):
            template = "ITEMS" if items is node.elt else "_support.flat_map(iter, ITEMS)"
            items = call("_support.flat_map", node, _for_one_item(items, clause, template), clause.iter)
        return items

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        """Turn an f-string into a call of `format`, since Python 3.11 cannot write every f-string back as text."""
        fields: list[ast.expr] = []
        template = _format_template(node, fields)
        arguments = [self.visit(field) for field in fields]
        return ast.copy_location(
            ast.Call(ast.Attribute(ast.Constant(template), "format", ast.Load()), arguments, []), node
        )

    def _consumed(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.GeneratorExp):
            self.generic_visit(node)
            return node
        visited: ast.expr = self.visit(node)
        return visited


class TimeZones(Rewriter):
    """Sends a call that may take a `ZoneInfo` through `guest/zoneinfo.py`."""

    def visit_Module(self, node: ast.Module) -> ast.Module:
        self.generic_visit(node)
        node.body[:0] = statements(f"import {name_in_sandbox('zoneinfo')} as _zones", node.body[0])
        return node

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        name = last_name(node.func)
        is_wall_time = name in ("datetime", "combine") or any(keyword.arg == "tzinfo" for keyword in node.keywords)
        if not is_wall_time and name not in ("astimezone", "now", "fromtimestamp"):
            return node
        if not isinstance(node.func, ast.Attribute):
            return call("_zones.call_function", node, node.func, *node.args, keywords=node.keywords)
        method_of = expression(f"lambda _owner: _owner.{name}", node)
        arguments = [node.func.value, method_of, ast.Constant(is_wall_time), *node.args]
        return call("_zones.call_method", node, *arguments, keywords=node.keywords)


def _names_type(node: ast.expr) -> bool:
    """Whether a method is called on what may be a built-in type, as in `datetime.strftime(day, "%Y")`."""
    return not isinstance(node, ast.Subscript) and last_name(node) in ("str", "dict", "list", "set", "datetime", "date")


def _fits_in_lambda(node: ast.GeneratorExp) -> bool:
    """Whether a generator expression neither awaits nor assigns, apart from its first iterable."""
    first, *others = node.generators
    parts = [node.elt, *first.ifs, *others]
    return not any(isinstance(each, ast.Await | ast.NamedExpr) for part in parts for each in ast.walk(part))


def _for_one_item(element: ast.expr, clause: ast.comprehension, template: str) -> ast.expr:
    """Build a lambda that takes one item of a `for` clause. `ITEMS` is a list of the element, or an empty one."""
    one = ast.comprehension(clause.target, expression("[_each]", element), clause.ifs, 0)
    items = ast.copy_location(ast.ListComp(element, [one]), element)
    return expression(f"lambda _each: {template}", element, ITEMS=items)


def _is_one_text(args: list[ast.expr]) -> bool:
    match args:
        case [] | [ast.Constant(value=str())] | [ast.Call(func=ast.Attribute(value=ast.Constant(), attr="format"))]:
            return True
    return False


def _format_template(node: ast.JoinedStr, fields: list[ast.expr]) -> str:
    """Return the template for `str.format`, and add its arguments to `fields`."""
    template = ""
    for part in node.values:
        if isinstance(part, ast.Constant):
            template += str(part.value).replace("{", "{{").replace("}", "}}")
        elif isinstance(part, ast.FormattedValue):
            fields.append(part.value)
            conversion = f"!{chr(part.conversion)}" if part.conversion > 0 else ""
            spec = _format_template(part.format_spec, fields) if isinstance(part.format_spec, ast.JoinedStr) else ""
            template += f"{{{conversion}:{spec}}}"
    return template
