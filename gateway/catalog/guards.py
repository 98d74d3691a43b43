"""The operator's rules and fixed values for one tool's arguments."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from gateway.catalog.policy import ResolvedRule
from gateway.catalog.typos import MIN_LETTERS, nearest_names
from gateway.schema.coerce import coerce
from gateway.schema.rules import Rule, as_declared, both, declared_properties, narrowed, with_declared_constants
from gateway.schema.unknown_keys import argument_names, takes_any_argument
from gateway.util.text import bare_spelling
from gateway.util.values import Json, compact, mapping


@dataclass(frozen=True, repr=False)
class ArgumentGuard:
    schema: Json
    """The tool's input schema, as the server wrote it."""
    rules: Mapping[str, Json]
    """The rule for each argument that must be given."""
    fixed: Json
    """The values that are always sent, still with `${TEAM}` and `${CALLER}` in them."""
    other_rules: Mapping[str, Json]
    """Rules that are meant for the server's other tools. They hold here if a call brings that argument."""
    other_fixed: Json
    misnamed: Mapping[str, str | None]
    """Each name in a guard for this tool that is none of its arguments, and the one that it is taken to mean."""

    @classmethod
    def from_rule(cls, rule: ResolvedRule, schema: Json, known_elsewhere: Collection[str]) -> Self:
        """Match a rule's names with the tool's arguments. `known_elsewhere` are those of all the server's tools."""
        arguments = argument_names(schema)
        is_open = rule.allow_unknown_arguments or takes_any_argument(schema)
        rules: dict[str, Json] = {}
        fixed: Json = {}
        other_rules = dict(rule.arguments or {})
        other_fixed = dict(rule.fixed or {})
        misnamed: dict[str, str | None] = {}
        declared = declared_properties(schema, schema)
        for name in dict.fromkeys([*other_fixed, *other_rules]):
            is_for_this_tool = name in rule.named_exactly
            if name in arguments:
                meant = [name]
            elif is_for_this_tool:
                meant = nearest_names(name, arguments)
                if is_open and not meant:
                    meant = [name]
                else:
                    misnamed[name] = meant[0] if meant else None
            elif name in known_elsewhere:
                meant = [one for one in arguments if bare_spelling(one) == bare_spelling(name)]
            else:
                meant = nearest_names(name, arguments)
                if not meant and _similar(name, arguments):
                    misnamed[name] = None
            for argument in meant:
                if name in other_rules:
                    typed = with_declared_constants(other_rules[name], declared.get(argument), schema)
                    rules[argument] = both(rules.get(argument, typed), typed)
                if name in other_fixed:
                    fixed.setdefault(argument, as_declared(other_fixed[name], declared.get(argument), schema))
        return cls(schema, rules, coerce(fixed, schema), other_rules, other_fixed, misnamed)

    @property
    def shown_schema(self) -> Json:
        visible = {name: rule for name, rule in self.rules.items() if name not in self.fixed}
        return narrowed(self.schema, visible, set(self.fixed))

    @cached_property
    def compiled_rules(self) -> dict[str, Rule]:
        declared = mapping(self.schema.get("properties"))
        return {name: Rule(rule, declared.get(name)) for name, rule in {**self.other_rules, **self.rules}.items()}

    @cached_property
    def declared(self) -> frozenset[str]:
        """The tool's arguments, and the guarded ones."""
        return frozenset({*argument_names(self.schema), *self.compiled_rules, *self.fixed, *self.other_fixed})

    @cached_property
    def guarded_spellings(self) -> dict[str, str]:
        return {bare_spelling(name): name for name in (*self.other_fixed, *self.compiled_rules, *self.fixed)}

    @cached_property
    def is_per_caller(self) -> bool:
        return "${" in compact([self.fixed, self.other_fixed])

    @cached_property
    def unmatched_name(self) -> str | None:
        """A name in a rule for this tool that means none of its arguments. The tool cannot be guarded as intended."""
        return next((name for name, meant in self.misnamed.items() if meant is None), None)


def _similar(name: str, arguments: list[str]) -> bool:
    """Whether a name may be short or long for one of the arguments, as `repo` and `repository` are for `repo_path`."""
    stem = bare_spelling(name)[:MIN_LETTERS]
    return len(stem) == MIN_LETTERS and any(stem in bare_spelling(argument) for argument in arguments)
