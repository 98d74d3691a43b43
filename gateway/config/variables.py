"""`${VAR}` and `${VAR:-default}` in the config's texts."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gateway.config.document import PROSE, Where, is_in_guard
from gateway.config.models.base import REMARKS
from gateway.identity import Caller, file_name

MAX_BRACES = 8
"""How deeply braces may be nested in a default."""
_DEFAULT = r"(?:[^{}]|\{" * MAX_BRACES + r"[^{}]*+" + r"\})*+" * MAX_BRACES
REFERENCE = re.compile(
    r"\$(?P<escaped>\$)?\{(?:"
    r"(?:env:(?!-))?(?P<name>[\w.-]++(?::(?!-)[^{}]*+)?)"  # with a host's own kinds, such as input:id, never set
    rf"(?::-(?P<default>{_DEFAULT}))?\}}"
    r"|(?(escaped)|(?=[\w.:-]*+\$(?:\{|\w++\})|[\w.-]++:[^{}]*+\{)))"
)
"""A whole reference. Or only its `${`, without a `name`: if that is escaped, or opens what cannot be filled in."""
NESTED = "${...${...}}"
"""Stands in `unset` for a reference with another in its name, or with braces that do not close."""
PER_CALLER = ("TEAM", "CALLER")
"""The variables that stay in the text, with their escapes, until a caller connects."""
NAMED_BY_USERS = ("servers", "teams", "team_files", "configs", "env", "headers")

Check = Callable[[str, Where], None]


def escape(text: str) -> str:
    """Escape a text, so that it expands to itself."""
    return REFERENCE.sub(r"$\g<0>", text)


def referenced_in(text: str) -> set[str]:
    """Return the names of the variables that a text refers to. A reference that cannot be read counts as `NESTED`."""
    return {found["name"] or NESTED for found in REFERENCE.finditer(text) if not found["escaped"]}


def filled_in(text: str, caller: Caller) -> str:
    """Fill in `${TEAM}` and `${CALLER}`."""
    values = {"TEAM": file_name(caller.team), "CALLER": caller.id}

    def value(reference: re.Match[str]) -> str:
        if reference["name"] not in values:
            return reference[0]
        return reference[0][1:] if reference["escaped"] else values[reference["name"]]

    return REFERENCE.sub(value, text)


@dataclass
class Variables:
    """Expands references, and notes which variables were used and which were missing."""

    values: Mapping[str, str]
    used: dict[str, str] = field(default_factory=dict)
    private: set[str] = field(default_factory=set)
    """The variables that the gateway uses itself, such as a team's token. No server inherits them."""
    unset: list[tuple[Where, str]] = field(default_factory=list)

    def expand(self, value: Any, at: Where = (), check: Check | None = None) -> Any:
        """Replace the references in a value. One that is not set stays as it is, and is noted in `unset`."""
        if isinstance(value, dict):
            return {
                key: item if _is_left_alone(key, at) else self.expand(item, (*at, key), check)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.expand(item, (*at, index), check) for index, item in enumerate(value)]
        if isinstance(value, str):
            return REFERENCE.sub(lambda reference: self._value(reference, at, check), value)
        return value

    def _value(self, reference: re.Match[str], at: Where, check: Check | None) -> str:
        name, default = reference["name"], reference["default"]
        if name in PER_CALLER:
            return reference[0] if reference["escaped"] else f"${{{name}}}"
        if reference["escaped"]:
            return reference[0][1:]
        if name is None:
            self.unset.append((at, NESTED))
            return reference[0]
        if check:
            check(name, at)
        value = self.values.get(name)
        if default is not None and not value:
            return str(self.expand(default, at, check))
        if value is None:
            self.unset.append((at, name))
            return reference[0]
        self.used[name] = value
        if at[:1] != ("servers",) and not os.path.isabs(value):  # noqa: PTH117
            self.private.add(name)
        return value


def _is_left_alone(key: str, at: Where) -> bool:
    """Whether a key's value is not expanded: a remark, or prose, through which a variable would reach a model."""
    if is_in_guard((*at, key)) and "fixed" in at[3:]:
        return False
    return (key in PROSE or key.startswith(REMARKS)) and not (at and at[-1] in NAMED_BY_USERS)
