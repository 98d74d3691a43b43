"""Combining layers of rules into one rule for each tool."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import translate
from functools import cache
from typing import Any

from gateway.catalog.typos import tools_meant_by
from gateway.config.models.policy import Rules, ToolRule
from gateway.schema.rules import both

Names = Mapping[str, str]
"""A server's own names, each with its namespaced name."""
Settings = dict[str, Any]
_BY_ARGUMENT = {"arguments", "fixed"}


class ResolvedRule(ToolRule):
    """All that the layers say about one tool."""

    named_exactly: frozenset[str] = frozenset()
    """The arguments that are guarded under the tool's own name, and not under a glob or the default."""


def resolve(
    layers: Sequence[Rules], prefix: str, names: Names, mistyped: Mapping[str, Sequence[str]] = {}
) -> dict[str, ResolvedRule]:
    """Return the rule for each own name. `mistyped` maps keys that match nothing to the tools that they apply to."""
    matches = [_keys_by_tool(layer, prefix, names) for layer in layers]
    for layer, keys in zip(layers, matches, strict=True):
        for key, meant in mistyped.items():
            if key in layer.configs and layer.configs[key].restricts:
                for own in meant:
                    keys.setdefault(own, []).append(key)

    @cache
    def combine(*keys_by_layer: tuple[str, ...]) -> ResolvedRule:
        pairs = list(zip(layers, keys_by_layer, strict=True))
        merged = _merge_layers([_merge_layer(layer, keys) for layer, keys in pairs])
        exact = [layer.configs[key] for layer, keys in pairs for key in keys if not _is_glob(key)]
        named = frozenset(name for rule in exact for name in rule.guarded_arguments)
        return ResolvedRule.model_construct(**merged, named_exactly=named)

    default = combine(*[() for _ in layers])
    rules = dict.fromkeys(names, default)
    for own in set().union(*matches):
        rules[own] = combine(*[tuple(keys.get(own, ())) for keys in matches])
    return rules


def unmatched_keys(layer: Rules, prefix: str, names: Names) -> dict[str, list[str]]:
    """Return the keys of `configs` that match no tool, most likely typos. One written as `nam[e]` is exempt.

    A key that restricts comes with the tools that it was plainly meant for, unless those are enabled by name.
    """
    keys = _keys_by_tool(layer, prefix, names)
    matched = {key for some in keys.values() for key in some}
    unmatched: dict[str, list[str]] = {
        key: [] for key in layer.configs if key not in matched and not re.search(r"\[[^\]]\]", key)
    }
    for key in unmatched:
        if layer.configs[key].restricts:
            spellings = {spelling: own for own, name in names.items() for spelling in (own, name)}
            for own in sorted(tools_meant_by(key, spellings)):
                if not any(layer.configs[other].enabled and not _is_glob(other) for other in keys.get(own, ())):
                    unmatched[key].append(own)
    return unmatched


def _is_glob(key: str) -> bool:
    return any(character in key for character in "*?[")


def _keys_by_tool(layer: Rules, prefix: str, names: Names) -> dict[str, list[str]]:
    """Return the keys of a layer that match each tool.

    A key means the server's own names, or the namespaced ones if it fits none of those.

    Read as namespaced, `search_*` would open every tool of a server called `search`, so a glob that enables must
    spell more than the prefix. A denial that spells out the prefix is read both ways, as the safer mistake.
    """
    if not layer.configs:
        return {}
    as_own = {own: own for own in names}
    as_namespaced = {name: own for own, name in names.items()}
    keys = defaultdict(list)
    for key, rule in layer.configs.items():
        tools = _matching(key, as_own)
        spells_prefix = key.startswith(f"{prefix}_")
        is_too_wide = rule.enabled and _is_glob(key) and not (spells_prefix and key[len(prefix) + 1] not in "*?[")
        if not (tools or is_too_wide) or (rule.enabled is False and spells_prefix):
            tools |= _matching(key, as_namespaced)
        for own in tools:
            keys[own].append(key)
    return keys


def _matching(key: str, spellings: Mapping[str, str]) -> set[str]:
    exact = {spellings[key]} if key in spellings else set()
    if not _is_glob(key):
        return exact
    glob = re.compile(translate(key))
    return exact | {own for spelling, own in spellings.items() if glob.match(spelling)}


def _merge_layers(layers: list[Settings]) -> Settings:
    """Merge the settings of the layers. Later ones win, but can only add to what an earlier one guards."""
    merged = _strictest(layers)
    merged.setdefault("enabled", True)
    if merged.get("redact") is False:
        merged["redact"] = layers[0].get("redact")
    if "fixed" in merged:
        merged["fixed"] = {}
        for layer in layers:  # where two names mean one argument, the first holds
            for name, value in layer.get("fixed", {}).items():
                merged["fixed"].setdefault(name, value)
    return merged


def _merge_layer(layer: Rules, keys: tuple[str, ...]) -> Settings:
    """Merge a tool's rules: exact names beat globs, which beat the default, for each setting and each argument."""
    settings = _settings_of(layer.default_config)
    for equals in ([key for key in keys if _is_glob(key)], [key for key in keys if not _is_glob(key)]):
        narrower = _strictest([_settings_of(layer.configs[key]) for key in equals])
        by_argument = {name: settings.get(name, {}) | narrower[name] for name in narrower.keys() & _BY_ARGUMENT}
        settings |= narrower | by_argument
    return settings


def _strictest(equals: list[Settings]) -> Settings:
    """Merge settings of equal rank. A denial, a confirmation and every rule hold. Of anything else, the last does."""
    merged: Settings = {}
    for settings in equals:
        earlier = merged
        merged = earlier | settings
        if earlier.get("enabled") is False:
            merged["enabled"] = False
        if earlier.get("confirm"):
            merged["confirm"] = True
        for name in earlier.keys() & settings.keys() & _BY_ARGUMENT:
            merged[name] = earlier[name] | settings[name]
        for argument in earlier.get("arguments", {}).keys() & settings.get("arguments", {}).keys():
            merged["arguments"][argument] = both(earlier["arguments"][argument], settings["arguments"][argument])
    return merged


def _settings_of(rule: ToolRule) -> Settings:
    return {name: value for name, value in rule if value is not None}
