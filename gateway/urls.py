"""The gateway's HTTP paths, and addresses made of them.

    address    BASE[/teams/TEAM]PATH     BASE may end in a proxy's prefix
    PATH       /mcp, /mcp/full, /mcp/servers/SERVER, /v1/..., /metrics, or a page of the dashboard

The probes, `/metrics/all` and the paths for signing in belong to no team.
"""

import os
import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple, Self
from urllib.parse import quote, unquote, urlsplit

from gateway.errors import ConfigError

TEAMS = "/teams/"
MCP = "/mcp"
SURFACES = {"search": MCP, "full": f"{MCP}/full"}
SERVERS = f"{MCP}/servers/"
REST = "/v1"
HEALTH = "/healthz"
READINESS = "/readyz"
METRICS = "/metrics"
ALL_METRICS = f"{METRICS}/all"
RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
SIGN_IN = "/sign-in"
SIGN_OUT = "/sign-out"
SIGN_IN_AT_PROVIDER = "/sign-in/provider"
SIGN_IN_LINKS = "/sign-in/teams/"
SIGN_IN_CALLBACKS = "/sign-in/callback/"
SIGN_IN_PREFIXES = ("/.well-known/", SIGN_IN, SIGN_OUT)

TEAM_REQUIRED = "team_required"
"""The `type` of the error for a path without a team, when the credential is for several."""

_TEAM = f"({TEAMS}(?P<team>[^/]+))?"
_SURFACE = f"(?P<surface>{'|'.join(SURFACES.values())}|{SERVERS}.+)"
_ADDRESS_PATH = re.compile(
    rf"""(?P<prefix>.*?) {_TEAM}
    ( {_SURFACE}
    | {REST}(/(anthropic|openai)/\w+|/toolset|/search|/call|/openapi\.json)?
    | ({MCP})?/sse | {HEALTH} | {READINESS} | {METRICS} | {ALL_METRICS}
    | (?(team)/[^/]+)  # a page; without a team before it, `/tools` may be a proxy's prefix
    )?""",
    re.VERBOSE,
)
_PAGE = re.compile(rf"({TEAMS[1:]}[\w%~-][\w%.~-]*/)?(?!sign)[a-z]*(\?[!-~]{{0,2000}})?", re.ASCII)
_HOST_AND_PORT = re.compile(r"(\[(?P<ipv6>[\w:.%]+)\]|(?P<name>[\w-]+(\.[\w-]+)*\.?))(:[0-9]*)?")
_WORD_OF_A_NAME = re.compile(r"[A-Z]{0,20}[0-9]?|[A-Z0-9]{1,8}")


class TeamPath(NamedTuple):
    """A request's path, split into the team that it names and the rest."""

    team: str | None
    rest: str

    @classmethod
    def parse(cls, path: str) -> Self:
        if not path.startswith(TEAMS):
            return cls(None, path)
        team, slash, rest = path.removeprefix(TEAMS).partition("/")
        return cls(team, slash + rest)

    @property
    def is_mcp(self) -> bool:
        return self.rest.startswith(MCP)

    @property
    def is_api(self) -> bool:
        return self.rest.startswith((MCP, REST))

    @property
    def is_page(self) -> bool:
        """Whether it is the dashboard's to answer, which includes any path that is unknown."""
        return not self.rest.startswith((MCP, REST, METRICS, "/.well-known/"))

    @property
    def is_token_audience(self) -> bool:
        """Whether a client may ask for a token for this path: a team's root, a surface, or a REST path."""
        rest = self.rest.removesuffix("/")
        server = server_in(rest)
        is_surface = rest in SURFACES.values() or (server is not None and "/" not in server)
        is_rest = re.fullmatch(rf"{REST}(/[\w/]*)?", rest) is not None
        return self.team != "" and (not rest or is_surface or is_rest)


def server_surface(server: str) -> str:
    """Return the path of the surface that has one server's tools under their own names."""
    return SERVERS + quote(server, safe="")


def server_in(surface: str) -> str | None:
    """Return the server that a surface's path names, if it names one."""
    if not surface.startswith(SERVERS):
        return None
    return surface.removeprefix(SERVERS) or None


def sign_in_link(team: str, server: str) -> str:
    """Return the path at which a team's users sign in to a server."""
    return f"{SIGN_IN_LINKS}{quote(team, safe='')}/{quote(server, safe='')}"


def page_or_first(page: str) -> str:
    """Return a page's path and query below the base, or "" for any other text. So a sign-in never leads elsewhere."""
    return page if _PAGE.fullmatch(page) else ""


class Address(NamedTuple):
    """Where a client reaches a gateway."""

    base: str
    """With a proxy's prefix, if there is one, and without a last slash."""
    team: str | None = None
    surface: str | None = None
    """The path of an MCP surface, such as `/mcp/full`."""

    @classmethod
    def parse(cls, url: str, team: str | None = None, surface: str | None = None) -> Self:
        """Parse any of a gateway's URLs. `team` and `surface` fill in what it leaves open."""
        origin, path = _split(url.strip())
        found = _ADDRESS_PATH.fullmatch(path.rstrip("/"))
        assert found
        if not found["team"] and found["prefix"].rstrip("/").endswith(TEAMS.rstrip("/")):
            raise ConfigError(f"The address has {TEAMS} without a team. Write the team's name after it.")
        named = found["team"] and unquote(found["team"])
        return cls(origin + found["prefix"], _one("team", named, team), _one("surface", found["surface"], surface))

    @property
    def root(self) -> str:
        """The URL under which the team's surfaces, REST paths and dashboard are."""
        return f"{self.base}{TEAMS}{quote(self.team, safe='')}" if self.team else self.base

    def mcp(self, default: str = SURFACES["search"]) -> str:
        return self.root + (self.surface or default)

    @property
    def server(self) -> str | None:
        """The key or prefix of the one server that it leads to, if it leads to only one."""
        return server_in(unquote(self.surface or ""))

    def root_for_all_servers(self) -> str:
        """Return `root`, but refuse an address of one server: the caller would offer the others unasked."""
        if self.server:
            raise ConfigError(
                f"The address names the one server {self.server!r}, but all of the team's would be used. "
                f"Give {self.root}, or a team that has only that server."
            )
        return self.root


def token_variable(name: str) -> str:
    """Check that `name` is the name of a variable. The error does not repeat it, since it may be the token."""
    is_usual = all(map(_WORD_OF_A_NAME.fullmatch, name.split("_")))
    if not (name.isascii() and name.isidentifier() and (is_usual or name in os.environ)):
        raise ConfigError(
            "--token-env takes the name of a variable, not the token: write WEB_TOKEN, without a $. "
            "If that was a name, set the variable first."
        )
    return name


def token_in(variable: str) -> str:
    if not (token := os.environ.get(token_variable(variable))):
        raise ConfigError(f"The variable {variable} is not set. Put your token in it.")
    return token


def is_host_and_port(netloc: str) -> bool:
    """Whether a text is a name or an IP address, with or without a port. `urlsplit` takes nearly anything for one."""
    if not (found := _HOST_AND_PORT.fullmatch(netloc)):
        return False
    try:
        if found["ipv6"]:
            IPv6Address(found["ipv6"])
        elif found["name"].rstrip(".").rpartition(".")[2].isdigit():
            IPv4Address(found["name"])
    except ValueError:
        return False
    return True


def is_loopback(name: str) -> bool:
    try:
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False


def is_secure(url: str) -> bool:
    """Whether nobody on the network can read or change what goes to this address."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return is_host_and_port(parts.netloc.rpartition("@")[2]) and (
        parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))
    )


def _split(url: str) -> tuple[str, str]:
    """Split a URL into origin and path. The error does not repeat the URL, which may hold a password."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and is_host_and_port(parts.netloc) and parts.port != 0
    except ValueError:
        is_valid = False
    if not (is_valid and url.isprintable()) or re.search(r"[ ?#\\]", url):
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
