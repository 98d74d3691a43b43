"""Saying where a server's policy does not do what its author most likely meant."""

from collections.abc import Iterator
from typing import NamedTuple

from gateway.catalog.catalog import ServerCatalog
from gateway.catalog.typos import nearest_names
from gateway.schema.unknown_keys import argument_names
from gateway.util.text import did_you_mean


class PolicyWarning(NamedTuple):
    code: str
    message: str


def policy_warnings(catalog: ServerCatalog, own_names: list[str], is_read_only: bool) -> Iterator[PolicyWarning]:
    """Yield the warnings about one server. `own_names` are those of all the server's tools, before policy."""
    for key, meant in catalog.unmatched_keys.items():
        if meant:
            effect = f"It is taken to mean {', '.join(meant)}, which it restricts. Correct or remove it."
        else:
            advice = did_you_mean(key, own_names, f"`toolsift tools --server {catalog.server}` lists the names.")
            effect = f"It has no effect. {advice}"
        yield PolicyWarning("unmatched_key", f"`{key}` in `configs` matches no tool. {effect}")
    for message in _about_arguments(catalog):
        yield PolicyWarning("unmatched_argument", message)
    if is_read_only and not catalog.enabled:
        message = "`read_only` leaves none of its tools. Give `read_only: true` under `configs` to those that read."
        yield PolicyWarning("none_read_only", message)


def _about_arguments(catalog: ServerCatalog) -> Iterator[str]:
    guards = {tool.own_name: tool.guard for tool in catalog.enabled.values() if tool.guard}
    unused = set(catalog.unmatched_arguments)
    for tool, guard in guards.items():
        unused -= {*guard.misnamed, *guard.rules, *guard.fixed}
        for name, meant in guard.misnamed.items():
            advice = did_you_mean(name, argument_names(guard.schema))
            effect = f"It is taken to mean `{meant}`. Correct it." if meant else f"Its calls are refused. {advice}"
            yield f"A guard of {tool} names `{name}`, which is none of its arguments. {effect}"
    for name in sorted(unused):
        applied = [guard for guard in guards.values() if name in guard.other_rules or name in guard.other_fixed]
        nearest = sorted({one for guard in applied for one in nearest_names(name, argument_names(guard.schema))})
        effect = f"It is taken to mean `{'`, `'.join(nearest)}`." if nearest else "It has no effect."
        if applied:
            yield f"A guard names `{name}`, which is no tool's argument. {effect} Correct or remove it."
