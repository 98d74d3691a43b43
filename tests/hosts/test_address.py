import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from gateway.address import Address
from gateway.cli import app
from gateway.errors import ConfigError

origins = st.sampled_from(["https://mcp", "https://teams", "http://[::1]:8765", "https://example.com"])
bases = st.tuples(origins, st.sampled_from(["", "/gate", "/mcp/gate", "/my-mcp"])).map("".join)
teams = st.none() | st.sampled_from(["mcp", "teams", "full"]) | st.text(st.characters(codec="utf-8"), min_size=1)
surfaces = st.sampled_from([None, "/mcp", "/mcp/full", "/mcp/servers/mcp"])


@given(bases, teams, surfaces, st.sampled_from(["", "/", "//\n"]), teams, surfaces)
def test_options_fill_in_an_address_and_never_overrule_it(base, team, surface, ending, asked_team, asked_surface):
    url = Address(base, team, surface).mcp(default="") + ending
    assert Address.of(url) == (base, team, surface)
    if len({team, asked_team} - {None}) == 2 or len({surface, asked_surface} - {None}) == 2:
        with pytest.raises(ConfigError, match="is asked for"):
            Address.of(url, asked_team, asked_surface)
    else:
        assert Address.of(url, asked_team, asked_surface) == (base, team or asked_team, surface or asked_surface)


@pytest.mark.parametrize(
    "url",
    ["http://[::1/mcp", "ftp://a", "https:///mcp", "http://a:0", "http://a/\tb", "http://a?secret", "http://secret@a"],
)
def test_connect_refuses_a_bad_address_without_repeating_it(url):
    with pytest.raises(ConfigError, match="address as in") as error:
        CliRunner().invoke(app, ["connect", url], catch_exceptions=False)
    assert "secret" not in str(error.value)
