"""The address of a gateway that serves HTTP: `BASE[/teams/TEAM][SURFACE]`."""

import re
from typing import NamedTuple, Self
from urllib.parse import quote, unquote, urlsplit

from gateway.errors import ConfigError

SURFACES = {"search": "/mcp", "full": "/mcp/full"}
_PATH = re.compile(r"(?P<prefix>.*?)(/teams/(?P<team>[^/]+))?(?P<surface>/mcp(/full|/servers/.+)?)?")


class Address(NamedTuple):
    base: str
    """With a proxy's prefix, if there is one, and without a last slash."""
    team: str | None = None
    surface: str | None = None
    """The path of one, such as `/mcp/full`."""

    @classmethod
    def of(cls, url: str, team: str | None = None, surface: str | None = None) -> Self:
        """People copy any of a gateway's addresses. `team` and `surface` fill in what this one leaves open."""
        origin, path = _split(url.strip())
        found = _PATH.fullmatch(path.rstrip("/"))
        assert found
        named = found["team"] and unquote(found["team"])
        return cls(origin + found["prefix"], _one("team", named, team), _one("surface", found["surface"], surface))

    @property
    def root(self) -> str:
        """Under which the team's surfaces, REST and dashboard are."""
        return f"{self.base}/teams/{quote(self.team, safe='')}" if self.team else self.base

    def mcp(self, default: str = SURFACES["search"]) -> str:
        return self.root + (self.surface or default)


def _split(url: str) -> tuple[str, str]:
    """The error does not repeat the URL, which may hold a password."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not (is_valid and url.isprintable()) or "@" in parts.netloc or re.search(r"[ ?#\\]", url):
        raise ConfigError(
            "Write the gateway's address as in http://127.0.0.1:8765 or https://tools.example.com, "
            "without a login or a query. A token is given apart from it."
        )
    return f"{parts.scheme}://{parts.netloc}", parts.path


def _one(kind: str, in_url: str | None, asked: str | None) -> str | None:
    if in_url and asked and in_url != asked:
        raise ConfigError(
            f"The address names the {kind} {in_url!r}, but {asked!r} is asked for. "
            f"Take the {kind} out of the address, or ask for the same."
        )
    return in_url or asked or None
