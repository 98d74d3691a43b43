"""`arguments` and `fixed`, from the config's text to what a server would get."""

import asyncio
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.calls.client import Client
from gateway.calls.records import RequestRecord
from gateway.calls.types import ToolCall, chain
from gateway.catalog import Listing, ServerCatalog
from gateway.catalog.warnings import policy_warnings
from gateway.config import load_config
from gateway.config.models.policy import Rules
from gateway.errors import CallError, ConfigError
from gateway.identity import Caller
from gateway.middleware.arguments import check_arguments
from gateway.middleware.guards import guard_arguments
from gateway.util.text import bare_spelling

TEXT, NUMBER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
SCHEMAS = {
    "query": {
        "properties": {"query": TEXT, "limit": NUMBER, "repo_path": TEXT, "dry": FLAG},
        "required": ["repo_path"],
    },
    "log": {"$ref": "#/$defs/it", "$defs": {"it": {"properties": {"repoPath": TEXT, "count": NUMBER}}}},
    "loose": {"properties": {"query": {}, "limit": {}}, "additionalProperties": True},
    "time": {},
}
SELECT = {"pattern": "^SELECT "}


def catalog_of(*layers):
    listing = Listing.from_entries({}, [{"name": name, "inputSchema": schema} for name, schema in SCHEMAS.items()])
    return ServerCatalog.from_listing("s", "s", "", listing, [Rules.model_validate(layer) for layer in layers])


def sent(catalog, tool, arguments, is_direct=True):
    """What the server gets, or else why the call is refused."""

    async def server(call):
        return {"got": call.arguments}

    async def run():
        caller = Caller("red", "ann")
        record = RequestRecord(caller, "tools/call", tool)
        call = ToolCall(caller, Client(), catalog.by_own_name[tool], arguments, {}, record, is_direct)
        return await chain([check_arguments, guard_arguments], server)(call)

    try:
        return asyncio.run(run())["got"]
    except CallError as error:
        return str(error)


def warnings_of(catalog):
    return [warning.message for warning in policy_warnings(catalog, list(SCHEMAS), False)]


def test_a_wide_rule_holds_where_a_tool_has_that_argument_or_a_call_brings_it():
    catalog = catalog_of({"default_config": {"fixed": {"repo_path": "/srv/${TEAM}"}, "arguments": {"query": SELECT}}})
    assert sent(catalog, "query", {"query": "SELECT 1"}) == {"query": "SELECT 1", "repo_path": "/srv/red"}
    assert sent(catalog, "log", {}) == {"repoPath": "/srv/red"}
    assert sent(catalog, "time", {}) == {}
    assert sent(catalog, "time", {"repo_path": "/etc"}) == {"repo_path": "/srv/red"}
    assert "breaks the operator's rule" in sent(catalog, "time", {"query": "DROP"})
    assert "repo" not in json.dumps([tool.input_schema for tool in catalog.tools.values()])
    assert catalog.by_own_name["query"].input_schema["required"] == ["query"]
    assert not warnings_of(catalog)


def test_a_team_adds_to_the_guards_and_lifts_none():
    operator = {"configs": {"query": {"arguments": {"query": SELECT}, "fixed": {"repo_path": "/a"}, "confirm": True}}}
    team = {"arguments": {"query": {"pattern": "1$"}}, "fixed": {"repo_path": "/b", "limit": "5"}, "confirm": False}
    catalog = catalog_of(operator, {"configs": {"query": team}})
    assert sent(catalog, "query", {"query": "SELECT 1"}) == {"query": "SELECT 1", "repo_path": "/a", "limit": 5}
    assert all("breaks" in sent(catalog, "query", {"query": query}) for query in ("SELECT 2", "DROP 1"))
    assert catalog.by_own_name["query"].needs_user
    respelled = catalog_of(operator, {"configs": {"query": {"fixed": {"repoPath": "/b"}}}})
    assert sent(respelled, "query", {"query": "SELECT 1"})["repo_path"] == "/a"
    forced = catalog_of(operator, {"default_config": {"fixed": {"query": "DROP hidden"}}})
    assert sent(forced, "query", {}).endswith("fixed for `query` breaks its rule. The operator must correct that.")


def test_a_mistyped_guard_fails_closed_and_is_reported():
    for layer in (
        {"configs": {"querry": {"arguments": {"query": SELECT}}}},
        {"configs": {"query": {"arguments": {"querry": SELECT}}}},
        {"default_config": {"arguments": {"querry": SELECT}}},
    ):
        catalog = catalog_of(layer)
        assert "breaks" in sent(catalog, "query", {"query": "DROP"})
        assert sent(catalog, "query", {"query": "SELECT 1"}) == {"query": "SELECT 1"}
        assert re.search("`querry`.*taken to mean `?query", *warnings_of(catalog))
    catalog = catalog_of({"configs": {"query": {"arguments": {"sql": SELECT}}}})
    assert "names `sql`" in sent(catalog, "query", {"query": "DROP", "sql": "SELECT 1"})
    assert "Its calls are refused" in warnings_of(catalog)[0]
    catalog = catalog_of({"default_config": {"fixed": {"repository": "/a"}}})
    assert "names `repository`" in sent(catalog, "query", {"repo_path": "/b"})
    assert sent(catalog, "time", {}) == {}


def test_constants_are_given_the_types_that_the_tool_declares():
    rules = {"query": {"not": {"enum": [2024]}}, "limit": {"not": {"const": "5"}}}
    catalog = catalog_of({"configs": {"query": {"arguments": rules, "fixed": {"repo_path": 7, "dry": "yes"}}}})
    assert "breaks" in sent(catalog, "query", {"query": "2024", "limit": 1})
    assert "breaks" in sent(catalog, "query", {"query": "2025", "limit": 5})
    allowed = {"query": "2025", "limit": 1}
    assert sent(catalog, "query", allowed) == allowed | {"repo_path": "7", "dry": True}


@pytest.mark.parametrize(
    ("declared", "rule", "forbidden", "allowed"),
    [
        ({"$ref": "#/$defs/id"}, {"not": {"const": 7}}, "7", "8"),
        (
            {"anyOf": [{"type": "array", "items": TEXT}, {"type": "null"}]},
            {"items": {"not": {"const": 7}}},
            ["7"],
            ["8"],
        ),
        ({"$ref": "#/$defs/user"}, {"properties": {"id": {"not": {"const": 7}}}}, {"id": "7"}, {"id": "8"}),
        ({"$ref": "#/$defs/cycle"}, {"not": {"const": 7}}, 7, 8),
        ({"$ref": "#/$defs/missing"}, {"not": {"const": 7}}, 7, 8),
    ],
)
def test_a_type_is_also_declared_behind_a_reference_or_as_optional(monkeypatch, declared, rule, forbidden, allowed):
    definitions = {"id": TEXT, "user": {"properties": {"id": TEXT}}, "cycle": {"$ref": "#/$defs/cycle"}}
    monkeypatch.setitem(SCHEMAS, "grant", {"properties": {"to": declared}, "$defs": definitions})
    catalog = catalog_of({"configs": {"grant": {"arguments": {"to": rule}}, "log": {"fixed": {"repoPath": 7}}}})
    assert "breaks" in sent(catalog, "grant", {"to": forbidden})
    assert sent(catalog, "grant", {"to": allowed}) == {"to": allowed}
    assert sent(catalog, "log", {}) == {"repoPath": "7"}


@pytest.mark.parametrize("union", ["anyOf", "oneOf"])
def test_a_value_of_another_type_fits_no_branch(union):
    catalog = catalog_of({"configs": {"loose": {"arguments": {"query": {union: [SELECT, {"const": "none"}]}}}}})
    assert sent(catalog, "loose", {"query": "none"}) == {"query": "none"}
    assert "breaks" in sent(catalog, "loose", {"query": ["DROP"]})


def test_a_pattern_with_lookaround_works_within_its_limit():
    catalog = catalog_of({"configs": {"query": {"arguments": {"query": {"pattern": "^(?!.*;)"}}}}})
    assert sent(catalog, "query", {"query": "SELECT 1"}) == {"query": "SELECT 1"}
    assert "breaks" in sent(catalog, "query", {"query": "SELECT 1; DROP"})
    assert "longer than" in sent(catalog, "query", {"query": "a" * 20_001})


RULES = {"arguments": {"query": SELECT, "limit": {"maximum": 10}}, "fixed": {"repo_path": "/a"}}
GUARDED = catalog_of({"configs": {"query": RULES, "loose": RULES}})
names = st.sampled_from(["query", "Query", "QUERY", "limit", "Limit", "repo_path", "repoPath", "repo-path", "other"])
values = st.recursive(
    st.sampled_from(["SELECT 1", "DROP x", "\nSELECT 1", "/b", 5, 500, 1e9, None, True]),
    lambda inner: st.lists(inner, max_size=2) | inner.map(json.dumps) | st.dictionaries(names, inner, max_size=1),
    max_leaves=2,
)


@given(st.sampled_from(["query", "loose"]), st.dictionaries(names, values, max_size=2), st.booleans())
def test_no_repair_or_other_spelling_gets_a_value_past_a_rule(tool, changes, is_direct):
    got = sent(GUARDED, tool, {"query": "SELECT 1", "limit": 5} | changes, is_direct)
    if isinstance(got, str):
        assert changes
        return
    assert sorted(bare_spelling(name) for name in got if name != "other") == ["limit", "query", "repopath"]
    assert got["query"].startswith("SELECT ")
    assert (type(got["limit"]), got["limit"] <= 10, got["repo_path"]) == (int, True, "/a")


def load(tmp_path, rule):
    path = tmp_path / "toolsift.yaml"
    path.write_text(f"servers:\n  s:\n    command: x\n    configs:\n      query:\n        {rule}\n")
    return load_config(path).settings.servers["s"].configs["query"]


def test_values_are_read_as_json(tmp_path, monkeypatch):
    monkeypatch.setenv("WHO", "ann")
    fixed = "fixed: {a: 7, b: true, c: no, d: 1.10, e: '7', f: null, env: {description: '${WHO}', g: [1]}}"
    expected = {"a": 7, "b": True, "c": "no", "d": "1.10", "e": "7", "f": None, "env": {"description": "ann", "g": [1]}}
    assert load(tmp_path, fixed).fixed == expected
    assert load(tmp_path, "arguments: {limit: {maximum: 1.50}}").arguments == {"limit": {"maximum": 1.5}}


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("arguments: {query: {patern: a}}", "Did you mean `pattern`?"),
        ("arguments: {query: '^SELECT'}", "write `key: value` pairs"),
        ("arguments: {query: {pattern: '('}}", "query"),
        (r'arguments: {query: {not: {pattern: "\bDROP\b"}}}', "single quotes"),
        ("arguments: {query: {not: {pattern: '(?=a)'}}}", "lookaround"),
        ("arguments: {query: {maximum: many}}", "no JSON Schema"),
        ("arguments: {query: {format: emial}}", "emial"),
        ("arguments: {query: {const: '${TEAM}'}}", "Use `fixed`"),
        ("fixed: {channel: }", "give a value"),
        ("confirm:", "write true or false"),
    ],
)
def test_a_mistake_in_a_guard_is_an_error_with_its_line(tmp_path, rule, cause):
    with pytest.raises(ConfigError, match=rf"(?s)toolsift.yaml:6: .*{re.escape(cause)}"):
        load(tmp_path, rule)
