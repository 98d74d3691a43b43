from contextlib import suppress
from urllib.parse import urlsplit

import httpx2
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from gateway.cli import app
from gateway.errors import ConfigError
from gateway.urls import Address, is_loopback, is_secure, token_variable

origins = st.sampled_from(["https://mcp", "https://teams", "http://[::1]:8765", "https://example.com"])
bases = st.tuples(origins, st.sampled_from(["", "/gate", "/mcp/gate", "/my-mcp"])).map("".join)
teams = st.none() | st.sampled_from(["mcp", "teams", "full"]) | st.text(st.characters(codec="utf-8"), min_size=1)
surfaces = st.sampled_from([None, "/mcp", "/mcp/full", "/mcp/servers/mcp"])


@given(bases, teams, surfaces, st.sampled_from(["", "/", "//\n"]), teams, surfaces)
def test_options_fill_in_an_address_and_never_overrule_it(base, team, surface, ending, asked_team, asked_surface):
    url = Address(base, team, surface).mcp(default="") + ending
    assert Address.parse(url) == (base, team, surface)
    if len({team, asked_team} - {None}) == 2 or len({surface, asked_surface} - {None}) == 2:
        with pytest.raises(ConfigError, match="is asked for"):
            Address.parse(url, asked_team, asked_surface)
    else:
        assert Address.parse(url, asked_team, asked_surface) == (base, team or asked_team, surface or asked_surface)


@pytest.mark.parametrize(
    "url",
    ["http://[::1/mcp", "ftp://a", "https:///mcp", "http://a:0", "http://a/\tb", "http://a?secret", "http://secret@a"],
)
def test_connect_refuses_a_bad_address_without_repeating_it(url):
    with pytest.raises(ConfigError, match="address as in") as error:
        CliRunner().invoke(app, ["connect", url], catch_exceptions=False)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("team", [None, "web"])
@pytest.mark.parametrize("base", ["https://example.com", "https://example.com/v1/tools"])
def test_the_gateways_other_paths_are_no_part_of_its_base(base, team):
    pages = ["/search", "/tools"] if team else []
    for path in ("/v1", "/v1/search", "/v1/openai/tool_results", "/sse", "/healthz", *pages):
        assert Address.parse(Address(base, team).root + path) == (base, team, None)
    assert Address.parse(f"{base}/v1/mcp").base == f"{base}/v1"


def test_a_token_is_not_taken_for_the_name_of_its_variable(home, monkeypatch):
    monkeypatch.setenv("myToken", "secret")
    for name in ("T", "WEB_TOKEN", "K8S_TOKEN_2", "myToken"):
        assert token_variable(name) == name
    for token in ("ab12" * 16, "AB12" * 8, "ghp_" + "aB1" * 12, "web-secret", "12AB"):
        with pytest.raises(ConfigError, match="not the token") as error:
            home.run("install", "codex", "--url", "https://example.com", "--token-env", token)
        assert token not in str(error.value)
    assert not home.file("codex").exists()


HOST_PARTS = ["a", "localhost", "127.0.0.1", "[::1]", "[", "]", ":", "443", ".", "%", "@", '"', "/", "/teams/", "/mcp"]


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from(HOST_PARTS), max_size=5).map("".join))
@example("[::1]a")
@example("127.0.0.1443")
@example("a/teams/")
@example("[::1]@[localhost")
def test_an_address_is_refused_or_means_the_same_to_the_http_client(rest):
    url = f"http://{rest}"
    if is_secure(url) and ":" not in rest.replace("[::1]", ""):
        assert is_loopback(httpx2.URL(url).host)
    with suppress(ConfigError):
        address = Address.parse(url)
        assert httpx2.URL(address.mcp()).host == urlsplit(url).hostname
        assert Address.parse(address.mcp()).team == address.team
