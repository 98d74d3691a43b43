"""The `servers` section."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, model_validator

from gateway.config.models.base import MAX_SECONDS, ConfigPath, InvalidValue, OneOrMore, Seconds, Section
from gateway.config.models.oauth import OAuth
from gateway.config.models.policy import Rules
from gateway.config.models.prefixes import MAX_PREFIX
from gateway.config.models.sandbox import SandboxSetting
from gateway.util.values import mapping

TRANSPORTS = {
    "streamable-http": "http",
    "streamablehttp": "http",
    "streamable_http": "http",
    "local": "stdio",
    "remote": None,
}
SPELLINGS = {
    "serverUrl": "url",
    "httpUrl": "url",
    "environment": "env",
    "transport": "type",
    "transportType": "type",
}
"""Hosts' keys that mean the same as one of ours."""
COMMAND_KEYS = ("args", "env", "user_env", "cwd", "inherit_cwd", "inherit_env", "sandbox")
UNUSED_KEYS = {
    "command": ("headers", "auth", "tls", "base_url", "allow_slashes"),
    "url": (*COMMAND_KEYS, "base_url", "allow_slashes"),
    "openapi": (*COMMAND_KEYS, "type", "roots"),
}
"""The keys that make each kind of server, with those that mean nothing to it."""
OWN_PROGRAM = re.compile(
    r"""(?: (?<![\w.-]) toolsift (?i:\.exe|\.cmd|\.bat|\.git)? (?:[@=<>~\[][^\s\0]{0,200})? ["']?
          | -m [\s\0]? gateway )
        (?P<gap>[\s\0]++) (?:--[\s\0]++)? (?=(?:serve|connect|demo)(?![\w-]))""",
    re.VERBOSE,
)
"""toolsift as a name, a path or a package with a version, followed by one of the commands that serve."""


def toolsift_args(words: Iterable[str]) -> list[str]:
    """Return what a command line passes to toolsift, through any launcher or shell. Empty for another program."""
    line = "\0".join(words)
    if not (found := OWN_PROGRAM.search(line)):
        return []
    rest = line[found.end() :].split("\0")
    if "\0" in found["gap"]:
        return rest
    return [re.sub("[\"']", "", word) for word in re.findall(r"""(?:"[^"]*"|'[^']*'|[^\s;&|])+""", " ".join(rest))]


def is_address(text: str | None) -> bool:
    return (text or "").lower().startswith(("http://", "https://"))


def _check_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise InvalidValue("this is not the name of an HTTP header. Write `Name: value`.", name)
        if not value.strip().isascii() or re.search(r"[\r\n]", value.strip()):
            raise InvalidValue("a header's value must be one line of ASCII.", name)
    return {name: value.strip() for name, value in headers.items()}


Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
Headers = Annotated[dict[str, Text], AfterValidator(_check_headers)]


class TlsConfig(Section):
    """The certificates for one server, in PEM files. See docs/remote-servers.md."""

    ca_file: ConfigPath | None = None
    """CAs to trust besides the system's, or the server's own self-signed certificate."""
    cert_file: ConfigPath | None = None
    """A client certificate, followed by its intermediates."""
    key_file: ConfigPath | None = None
    """Its private key, without a password. By default it is read from `cert_file`."""

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if self.key_file and not self.cert_file:
            raise InvalidValue("a key needs its certificate. Set `cert_file` too.", "key_file")
        return self


class ServerConfig(Rules):
    """One server: an MCP server's `command` to start or `url` to reach, or the `openapi` document of a REST API."""

    foreign_keys: ClassVar[frozenset[str]] = frozenset(
        {"alwaysAllow", "autoApprove", "dev", "gallery", "icon", "name", "source", "trust", "version"}
    )

    command: str | None = Field(default=None, min_length=1)
    """The program to start. It speaks MCP on its standard input and output."""
    args: tuple[Text, ...] = ()
    """The program's arguments."""
    env: dict[str, Text] = Field(default={}, repr=False)
    """The program's environment, besides HOME, PATH and a few like them."""
    user_env: Annotated[tuple[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], ...], OneOrMore] = ()
    """The names of variables that each user sets for their own process, such as a personal access token. A user gives
    them at a sign-in link or with `toolsift login`. Until then the server is unavailable to that user.
    """
    cwd: str | None = None
    """Where the program runs. The default is the config file's folder."""
    inherit_cwd: bool = False
    """Run it in the folder in which the gateway was started, as a host does. A relative `cwd` starts there."""
    inherit_env: bool | tuple[str, ...] = False
    """Give it the variables that the gateway was started with: `true` for all of them, or a list of names. `true`
    leaves out `TOOLSIFT_*`, and those that the config uses outside `servers`. Values from `env_file` are never
    inherited.
    """
    sandbox: SandboxSetting = None
    """`true`, or its settings, confines the program to some writable folders, and optionally to no network. The server
    stays off where that fails.
    """
    hide_secrets: bool | None = None
    """Overrides the top-level `hide_secrets`."""
    url: str | None = Field(default=None, repr=False)
    """The address of a streamable HTTP or legacy SSE server."""
    openapi: str | None = Field(default=None, min_length=1, repr=False)
    """The address or the path of a REST API's OpenAPI document: 2.0 or 3.x, in JSON or YAML. Each operation becomes a
    tool. A path starts at the config file's folder. See docs/openapi.md."""
    base_url: str | None = Field(default=None, repr=False)
    """With `openapi`, the address that the operations' paths are appended to, and the only origin that gets the
    credentials. A query in it is sent with every call. The default is the address that the document names, if the
    document comes from that origin, or is a file of a server without credentials."""
    allow_slashes: Annotated[tuple[str, ...] | None, OneOrMore] = None
    """With `openapi`, the names or globs of the path parameters whose values may have a `/`, which is sent as `%2F`. By
    default that is each free text whose name or description suggests one, such as a file, a branch or a label. Set `[]`
    for a server that decodes a path before it routes, and has routes that its document leaves out."""
    headers: Headers = Field(default={}, repr=False)
    """HTTP headers for every request to a `url` or to a REST API, such as `Authorization`."""
    auth: OAuth = None
    """`oauth`, or its settings, for a server that wants a sign-in. See docs/sign-in.md."""
    tls: TlsConfig | None = None
    """A private CA or a client certificate. The default is to trust what the system does."""
    type: Literal["stdio", "http", "sse"] | None = None
    """The transport. For a `url` the default is to try streamable HTTP, then SSE."""

    description: str = ""
    """What the server is for. The model reads this to know when to search, and it counts in ranking.

    Without it, the model reads a few words that are taken from the names of the server's tools.
    """
    prefix: str | None = Field(default=None, pattern=rf"^[a-z0-9-]{{1,{MAX_PREFIX}}}$")
    """What its tools' names start with. The default comes from the server's key."""
    disabled: bool = False
    """`true` keeps the server in the file, but neither starts it nor offers its tools."""
    projects: Annotated[tuple[ConfigPath, ...], OneOrMore] = ()
    """Folders. On stdio the server is offered only if the gateway was started in one of them, in a subfolder of its
    repository, or in one of its git worktrees. There it takes the place of a server without `projects` that runs the
    same. The default is everywhere.
    """
    isolation: Literal["user", "team", "shared"] = "user"
    """Who shares one connection, and so whatever state the server keeps: one user, one team, or all teams that give it
    the same settings. See docs/security.md.
    """
    roots: bool = False
    """Whether the server may ask for the client's roots, which can widen its access to files."""
    timeout_seconds: Seconds = 120
    """How long a call may go without a reply or progress. After `toolsift install`, the default is the host's own
    timeout. See docs/hosts.md.
    """
    start_timeout_seconds: Seconds = 120
    """How long the server may take to start and list its tools. A first `npx` or `uvx` downloads in that time."""
    idle_seconds: Seconds | None = None
    """Stop the server after this long without a call. By default it keeps running, because it may hold state."""
    refresh_seconds: Seconds = 6 * 3600
    """When a cached list of tools is this old, it is read again in the background."""
    on_change: Literal["allow", "hold"] | None = None
    """Overrides the top-level `on_change`."""
    varies: tuple[str, ...] = ()
    """Globs of dotted paths in the server's definitions, such as `get_time.description`. `on_change` and `toolsift
    review` ignore changes to these.
    """
    team_env: tuple[str, ...] = ()
    """The keys of `env` that a team's own file may set."""
    team_headers: tuple[str, ...] = ()
    """The `headers` that a team's own file may set."""

    @classmethod
    def normalize(cls, written: dict[str, Any]) -> dict[str, Any]:
        if "httpUrl" in written:
            written["url"], written["type"] = written["httpUrl"], "http"
        if isinstance(written.get("transport"), dict):
            written = written.pop("transport") | written
        for theirs, ours in SPELLINGS.items():
            if theirs in written:
                written.setdefault(ours, written.pop(theirs))
        if isinstance(command := written.get("command"), list) and command and "args" not in written:
            written["command"], *written["args"] = command
        if (oauth := written.pop("oauth", None)) not in (None, False, "false"):
            written.setdefault("auth", {} if oauth in (True, "true") else oauth)
        if isinstance(kind := written.get("type"), str):
            written["type"] = TRANSPORTS.get(kind.lower(), kind.lower())
        if (enabled := written.pop("enabled", None)) is not None:
            written.setdefault("disabled", not _parse(bool, enabled, "enabled", "true or false"))
        if (timeout := written.pop("timeout", None)) is not None:
            # Some hosts mean milliseconds. Waiting too long is the smaller mistake.
            seconds = _parse(float, timeout, "timeout", "a number; better, use `timeout_seconds`")
            written.setdefault("timeout_seconds", min(seconds, MAX_SECONDS))
        if written.get("sandbox", ...) is None:
            raise InvalidValue("write true, or `write` and `network`. Left blank, it would confine nothing.", "sandbox")
        _convert_tool_lists(written)
        return written

    @model_validator(mode="after")
    def _check_transport(self) -> Self:
        kinds = [key for key in UNUSED_KEYS if getattr(self, key) is not None]
        if len(kinds) != 1:
            raise InvalidValue("a server needs either `command` or `url`, or else `openapi` for a REST API.")
        has = "an `openapi`" if self.openapi else f"a `{kinds[0]}`"
        for key in UNUSED_KEYS[kinds[0]]:
            if getattr(self, key):
                raise InvalidValue(f"`{key}` has no effect on a server with {has}. Remove it.", key)
        if self.auth and "authorization" in map(str.lower, self.headers):
            raise InvalidValue("`auth` would replace the `Authorization` in `headers`. Keep one.", "auth")
        if self.type and (self.type == "stdio") != bool(self.command):
            raise InvalidValue(f"`{self.type}` does not fit a server with {has}. Remove `type`.", "type")
        for key, address in (("url", self.url), ("base_url", self.base_url)):
            if address is not None and not (is_address(address) or address.startswith("${")):
                raise InvalidValue("the address must start with http:// or https://.", key)
        return self

    @model_validator(mode="after")
    def _check_openapi(self) -> Self:
        if self.openapi and "://" in self.openapi and not (is_address(self.openapi) or "${" in self.openapi):
            raise InvalidValue("write a path, or an address that starts with http:// or https://.", "openapi")
        if self.openapi and self.auth and not self.base_url:
            raise InvalidValue("a sign-in belongs to one address. Give that of the API as `base_url`.", "auth")
        return self

    @model_validator(mode="after")
    def _check_user_env(self) -> Self:
        if self.user_env and self.isolation != "user":
            raise InvalidValue(
                "users who share a process cannot have their own values. Remove `isolation`.", "user_env"
            )
        for name in self.env.keys() & self.user_env:
            raise InvalidValue("each user gives this variable, since it is in `user_env`. Keep one.", "env", name)
        return self

    @property
    def toolsift_args(self) -> list[str]:
        return toolsift_args((self.command or "", *self.args))

    @property
    def runs_toolsift(self) -> bool:
        """Whether this is how a host starts `toolsift serve`."""
        return self.toolsift_args[:1] == ["serve"]


def allowed_tools(written: dict[str, Any]) -> list[str] | None:
    """Remove a host's list of the only tools to offer from its entry, and return it.

    `tools` is such a list for Copilot. Others put whole definitions there, which restrict nothing.
    """
    if isinstance(written.get("tools"), list):
        tools = written.pop("tools")
        if all(isinstance(tool, str) for tool in tools) and "*" not in tools:
            written.setdefault("includeTools", tools)
    if (names := written.pop("includeTools", None)) is None:
        return None
    return [name.partition("(")[0] for name in _parse(list[str], names, "includeTools", "a list of names")]


def _convert_tool_lists(written: dict[str, Any]) -> None:
    """Merge hosts' lists of allowed and denied tools into `configs` and `default_config`. A denial always wins."""
    allowed = allowed_tools(written)
    denied = []
    for key in ("disabledTools", "excludeTools"):
        denied += _parse(list[str], written.pop(key, None) or [], key, "a list of names")

    def add(key: str, settings: dict[str, Any]) -> None:
        written[key] = _parse(dict, written.get(key) or {}, key, "a mapping") | settings

    if allowed is not None:
        add("default_config", {"enabled": False})
        for tool in allowed:
            rule = mapping(written.get("configs")).get(tool) or {}
            if isinstance(rule, dict) and rule.get("enabled") is None:
                add("configs", {tool: rule | {"enabled": True}})
    for tool in denied:
        add("configs", {tool: {"enabled": False}})
    if _parse(bool, written.pop("alwaysLoad", None) or False, "alwaysLoad", "true or false"):
        add("default_config", {"defer_loading": False})


def _parse(kind: type, value: Any, key: str, wanted: str) -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValueError:
        raise InvalidValue(f"write {wanted}.", key) from None
