"""`${VAR}` and `${VAR:-default}` in the config's texts."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gateway.config.document import Where

REFERENCE = re.compile(r"\$(?P<escaped>\$)?\{(?:env:)?(?P<name>(?:input:)?[\w.-]+)(?::-(?P<default>[^}]*))?\}")
PER_CALLER = ("TEAM", "CALLER")
"""These are filled in when a caller connects."""
PROSE = frozenset({"description", "overview", "keywords", "input_examples"})
"""Models read these, so no variable's value gets into them."""


@dataclass
class Variables:
    values: Mapping[str, str]
    used: dict[str, str] = field(default_factory=dict)
    unset: dict[Where, str] = field(default_factory=dict)

    def expand(self, value: Any, at: Where = (), check: Callable[[str, Where], None] | None = None) -> Any:
        """`value` with its references replaced. One that is not set stays as it is, and is noted in `unset`."""
        if isinstance(value, dict):
            is_prose = PROSE.__contains__ if at[-1:] not in [("env",), ("headers",), ("servers",)] else lambda _: False
            return {key: item if is_prose(key) else self.expand(item, (*at, key), check) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item, (*at, index), check) for index, item in enumerate(value)]
        if isinstance(value, str):
            return REFERENCE.sub(lambda reference: self._value(reference, at, check), value)
        return value

    def _value(self, reference: re.Match[str], at: Where, check: Callable[[str, Where], None] | None) -> str:
        name, default = reference["name"], reference["default"]
        if reference["escaped"]:
            return reference[0][1:]
        if name in PER_CALLER:
            return f"${{{name}}}"
        if check:
            check(name, at)
        value = self.values.get(name)
        if default is not None and not value:
            return default
        if value is None:
            self.unset[at] = name
            return reference[0]
        self.used[name] = value
        return value
