"""The config as the rest of the gateway uses it: who may call, and how to reach a server for them."""

import os
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct
from pydantic import SecretStr

from gateway.config.document import Where
from gateway.config.markers import TokenMarkers
from gateway.config.models.oauth import OAuthConfig
from gateway.config.models.prefixes import prefix_of
from gateway.config.models.servers import ServerConfig, TlsConfig, is_address
from gateway.config.models.settings import Settings
from gateway.config.models.teams import Grant, TeamConfig
from gateway.config.projects import is_within
from gateway.config.variables import filled_in
from gateway.errors import ConfigError
from gateway.identity import Caller, user_of_token
from gateway.redaction import Redactor
from gateway.util.text import did_you_mean
from gateway.util.values import texts_in


class Auth(Struct, frozen=True, kw_only=True):
    """A server's `auth`, and whose sign-in it uses."""

    owner: Caller | None
    """None if it is everyone's."""
    grant: str
    scopes: tuple[str, ...] | None
    issuer: str | None
    client_id: str | None
    client_secret: str | None
    private_key: str | None
    signing_algorithm: str
    client_metadata_url: str | None
    redirect_uri: str | None
    resource: str | Literal[False] | None
    authorize_params: tuple[tuple[str, str | None], ...]
    assume_pkce: bool
    allow_insecure_http: bool

    @classmethod
    def from_config(cls, config: OAuthConfig, isolation: str, caller: Caller) -> "Auth":
        owner = caller.owner_under(isolation)
        values: dict[str, Any] = {
            key: value.get_secret_value() if isinstance(value, SecretStr) else value for key, value in config
        }
        values["authorize_params"] = tuple(sorted(config.authorize_params.items()))
        return cls(owner=owner if config.grant == "authorization_code" else None, **values)

    def __repr__(self) -> str:
        return f"<Auth of {self.owner}>"


class Tls(Struct, frozen=True):
    """A server's `tls`, with absolute paths."""

    ca_file: str | None
    cert_file: str | None
    key_file: str | None

    @classmethod
    def from_config(cls, config: TlsConfig) -> "Tls":
        return cls(**{key: path and str(path.absolute()) for key, path in config})


class SandboxSpec(Struct, frozen=True):
    """A server's `sandbox`, for one caller."""

    write: tuple[str, ...]
    network: bool


class ServerSpec(Struct, frozen=True, kw_only=True):
    """All that decides what a connection to a server is. When any of it changes, the server restarts."""

    server: str
    command: str | None
    args: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    user_env: tuple[str, ...] = ()
    """The variables that the user has to give. `UserSecrets` adds them to `env`."""
    cwd: str
    inherits_cwd: bool = False
    """Whether `cwd` is the folder in which the gateway was started, and so differs for each project."""
    inherited_env: bool | tuple[str, ...] = False
    """Which of the gateway's own variables it gets: all, none, or those named."""
    private_env: tuple[str, ...] = ()
    """Those that "all" leaves out."""
    sandbox: SandboxSpec | None = None
    hides_secrets: bool = False
    requires_confinement: bool = False
    """Whether it stays off if it cannot be confined. That is so when the config asks for it, and not by default."""
    url: str | None
    """An MCP server's `url`, or an API's `base_url`."""
    openapi: str | None = None
    """The address or the absolute path of an OpenAPI document."""
    allow_slashes: tuple[str, ...] | None = None
    headers: tuple[tuple[str, str], ...]
    auth: Auth | None = None
    fixed_secrets: tuple[str, ...] = ()
    """The secrets that it gets as fixed arguments, and may repeat."""
    tls: Tls | None = None
    type: str | None
    isolation: str
    roots: bool
    is_personal: bool
    """Whether it is one user's alone."""
    problem: str | None
    """Why the server is kept off."""

    def __repr__(self) -> str:
        return f"<ServerSpec of {self.server!r}>"


class Timeouts(NamedTuple):
    """A server's time limits. They are no part of its `ServerSpec`, so they change without a restart."""

    call_seconds: float
    start_seconds: float
    idle_seconds: float | None
    refresh_seconds: float


class Restriction(NamedTuple):
    """What a host's rules mean for one tool, now that it has another name."""

    action: Literal["withhold", "ask"] | None
    notice: str = ""
    """What to tell the user, if the tool does not work as it did."""


class HostPolicy(Hashable, Protocol):
    """The rules of a host, which name the tools as they were called before the gateway took their servers over."""

    def restriction(self, server: str, own_name: str, name: str) -> Restriction | None: ...

    def script_obstacle(self, script: str, tool: str | None = None) -> str | None:
        """Say why a kind of script is withheld or, if a tool is named, why it may not call that."""


@dataclass(frozen=True, eq=False)
class Config:
    path: Path
    settings: Settings
    teams: Mapping[str, TeamConfig]
    """With their limits filled in, and without servers that are disabled."""
    problems: Mapping[Where, str]
    """Why a server is kept off: by `("servers", key)`, or for one team by `("teams", team, "servers", key)`."""
    redactor: Redactor
    files: tuple[Path, ...]
    """The files and folders that it was read from."""
    team_folder: Path | None = None
    """Set if each team has a file of its own."""
    team_errors: tuple[str, ...] = ()
    """What is wrong with the files of teams that run on as they were."""

    private_variables: frozenset[str] = frozenset()
    """The variables that `inherit_env: true` passes to no server."""
    host_policy: HostPolicy | None = None
    """The rules of the host that started the gateway."""
    visible_files: frozenset[Path] = frozenset()
    """Those of `files` that confined servers may need, such as the program of a host's hook."""

    written: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The settings before variables are filled in. The state recognizes a config by them."""
    has_file: bool = True
    """False if the content was given as a dict."""
    serves_http: bool = False
    has_issued_tokens: bool = False
    """Whether `toolsift token add` was used. Revoking them all does not undo that."""

    @property
    def token_markers(self) -> TokenMarkers:
        return TokenMarkers(self.path, self.settings)

    @property
    def has_credentials(self) -> bool:
        return bool(self.callers_by_token_hash or self.settings.jwt or self.has_issued_tokens)

    @cached_property
    def has_user_env(self) -> bool:
        return any(server.user_env for server in self.settings.active_servers.values())

    @property
    def may_be_open(self) -> bool:
        """Whether the file itself lets a gateway on loopback serve without credentials."""
        asks_for_some = self.callers_by_token_hash or self.settings.jwt or self.settings.public_url
        return len(self.teams) == 1 and not asks_for_some

    def for_http(self) -> "Config":
        """The same config, as `serve --http` uses it."""
        return replace(self, serves_http=True)

    def without_servers(self, keys: Collection[str]) -> "Config":
        """The same config, with these servers in no team."""
        teams = {}
        for name, team in self.teams.items():
            servers = {key: grant for key, grant in team.servers.items() if key not in keys}
            teams[name] = team.model_copy(update={"servers": servers})
        return replace(self, teams=teams)

    def in_project(self, folder: Path) -> "Config":
        """The same config, without the servers that belong to other projects than this folder's."""
        servers = self.settings.servers
        return self.without_servers([key for key in servers if not is_within(folder, servers[key].projects)])

    def team_named(self, name: str | None) -> str:
        """`name` if there is such a team; without a name, the only team."""
        if name is None and len(self.teams) == 1:
            return next(iter(self.teams))
        if name is None:
            choices = did_you_mean("", list(self.teams))
            raise ConfigError(f"{self.path}: there are several teams, so name one (--team, or `team=`). {choices}")
        if name not in self.teams:
            raise ConfigError(f"{self.path}: there is no team `{name}`. {did_you_mean(name, list(self.teams))}")
        return name

    def teams_named(self, name: str | None) -> list[str]:
        """List the team of this name or, without a name, every team."""
        return list(self.teams) if name is None else [self.team_named(name)]

    @cached_property
    def callers_by_token_hash(self) -> dict[str, tuple[Caller, ...]]:
        callers: dict[str, tuple[Caller, ...]] = {}
        for name, team in self.teams.items():
            for key, user in {token.hash: token.name for token in team.tokens}.items():
                callers[key] = (*callers.get(key, ()), Caller(name, user_of_token(user or "")))
        return callers

    def spec_for(self, key: str, caller: Caller) -> ServerSpec:
        server = self.settings.servers[key]
        grant = self.teams[caller.team].servers.get(key, Grant())

        def fill(text: str) -> str:
            return filled_in(text, caller) if "${" in text else text

        headers = {name.lower(): value for name, value in (*server.headers.items(), *grant.headers.items())}
        auth = Auth.from_config(server.auth, server.isolation, caller) if server.auth else None
        env = server.env | grant.env
        fixed = [rule.fixed for layer in (server, grant) for rule in layer.rules]
        url = server.url or server.base_url
        texts = [server.command, *server.args, *env.values(), server.cwd, url, server.openapi, *headers.values()]
        sandbox = None
        if server.sandbox:
            folders = (str(self.path.parent / os.path.expanduser(fill(path))) for path in server.sandbox.write)  # noqa: PTH111
            sandbox = SandboxSpec(tuple(folders), server.sandbox.network)
            texts += server.sandbox.write
        names_caller = any("${CALLER}" in text for text in texts if text)
        hides_secrets = self.hides_secrets_from(server)
        is_asked_for = server.hide_secrets or self.settings.hide_secrets
        return ServerSpec(
            server=key,
            command=server.command and fill(server.command),
            args=tuple(map(fill, server.args)),
            env=tuple((name, fill(value)) for name, value in sorted(env.items())),
            user_env=server.user_env,
            cwd=str(self._folder_of(server) / os.path.expanduser(fill(server.cwd or ""))),  # noqa: PTH111
            inherits_cwd=server.inherit_cwd,
            inherited_env=server.inherit_env,
            private_env=tuple(sorted(self.private_variables)) if server.inherit_env is True else (),
            sandbox=sandbox,
            hides_secrets=hides_secrets,
            requires_confinement=bool(sandbox or (hides_secrets and is_asked_for)),
            url=url and fill(url),
            openapi=server.openapi and self._located(fill(server.openapi)),
            allow_slashes=server.allow_slashes,
            headers=tuple((name, fill(value)) for name, value in sorted(headers.items())),
            auth=auth,
            fixed_secrets=tuple(sorted({text for text in texts_in(fixed) if self.redactor.has_secret_in(text)})),
            tls=Tls.from_config(server.tls) if server.tls else None,
            type=server.type,
            isolation=server.isolation,
            roots=server.roots,
            is_personal=bool(caller.user) and bool(names_caller or server.user_env or (auth and auth.owner == caller)),
            problem=self.problems.get(("servers", key)) or self.problems.get(("teams", caller.team, "servers", key)),
        )

    def hides_secrets_from(self, server: ServerConfig) -> bool:
        if server.command is None or server.hide_secrets is False:
            return False
        if server.hide_secrets or server.sandbox:
            return True
        if self.settings.hide_secrets is not None:
            return self.settings.hide_secrets
        return self.serves_http and self.has_credentials

    def has_scripts(self, team: str) -> bool:
        return self.settings.scripts.enabled and team in self.teams and self.teams[team].scripts.enabled

    def timeouts_for(self, key: str) -> Timeouts:
        server = self.settings.servers[key]
        return Timeouts(
            server.timeout_seconds, server.start_timeout_seconds, server.idle_seconds, server.refresh_seconds
        )

    def with_program_servers(self, added: Mapping[str, ServerConfig], team: str) -> "Config":
        """Add servers to a team whose tools the embedding program supplies. The team's own overview gains them too."""
        owners = {self.settings.prefix(key): key for key in self.settings.active_servers}
        for key, server in added.items():
            prefix = server.prefix or prefix_of(key)
            if key in self.settings.servers or prefix in owners:
                other = owners.get(prefix, key)
                raise ConfigError(f"The key `{key}` of `tools` clashes with the server `{other}`. Choose another.")
            owners[prefix] = key
        changes: dict[str, object] = {"servers": self.teams[team].servers | dict.fromkeys(added, Grant())}
        if self.teams[team].overview:
            entries = [f"{key} ({server.description})" if server.description else key for key, server in added.items()]
            changes["overview"] = "; ".join([str(self.teams[team].overview), *entries])
        return replace(
            self,
            settings=self.settings.model_copy(update={"servers": {**self.settings.servers, **added}}),
            teams={**self.teams, team: self.teams[team].model_copy(update=changes)},
        )

    def _located(self, document: str) -> str:
        """Return an address as it is, and a path from the config's folder."""
        return document if is_address(document) else str(self.path.parent / os.path.expanduser(document))  # noqa: PTH111

    def _folder_of(self, server: ServerConfig) -> Path:
        """Where a server's `cwd` starts. A command such as `doctor` also runs a project's server from elsewhere."""
        if not server.inherit_cwd:
            return self.path.parent
        return Path.cwd() if is_within(Path.cwd(), server.projects) else server.projects[0]
