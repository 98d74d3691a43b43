"""The `teams` section."""

import hashlib
import re
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveInt, SecretStr, model_validator

from gateway.config.models.base import ConfigPath, InvalidValue, OneOrMore, Section
from gateway.config.models.policy import Rules
from gateway.config.models.scripts import ScriptsOfTeam, TeamScripts
from gateway.config.models.servers import Headers, Text
from gateway.config.parsing import read_text
from gateway.errors import ConfigError
from gateway.identity import Role


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Token(Section):
    """A bearer token: the `token` itself, a `file` that holds it, or its `sha256`."""

    name: str | None = Field(default=None, min_length=1)
    """The user whom it identifies. Tokens without a name all count as one user."""
    token: SecretStr | None = None
    """The token itself. Write it as `${NAME}`, so that it stays out of the file."""
    file: ConfigPath | None = None
    """A file that holds the token. A running gateway follows changes to it."""
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    """The token's SHA-256 in hex, as `printf %s "$TOKEN" | sha256sum` prints it."""
    role: Role = "agent"
    """An `agent` calls tools. An `approver` approves the team's waiting calls on the dashboard, and an `operator` sees
    and approves everything there. Those two need a `name`, cannot call tools, and cannot be given in a team's own file.
    """

    @classmethod
    def normalize(cls, written: dict[str, Any]) -> dict[str, Any]:
        if not written.keys() & cls.model_fields.keys():  # the key may be the token itself, so it is not shown
            raise InvalidValue("write a token as text, or as `{name: ..., token: ...}`.")
        return written

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(form is not None for form in (self.token, self.file, self.sha256)) != 1:
            raise InvalidValue("give a token that is not empty, as one of `token`, `file` and `sha256`.")
        if self.role != "agent" and not self.name:
            raise InvalidValue("add a `name`, so that the audit log can say who approved.", "role")
        if self.secret is not None and not (self.secret and self.secret.isascii() and self.secret.isprintable()):
            raise InvalidValue("a token must be one line of ASCII, and not empty. `openssl rand -hex 32` makes one.")
        if self.token and re.search(r"^\$[A-Z_][A-Z0-9_]*$|^%\w+%$|\$\{", self.secret or ""):
            raise InvalidValue(
                "this would be the token itself, and anyone could guess it. Write a variable as ${NAME}."
            )
        return self

    @cached_property
    def secret(self) -> str | None:
        """The token's text, unless only its hash is given. A file is read once, with the config."""
        try:
            text = read_text(self.file) if self.file else self.token
        except ConfigError as error:
            raise InvalidValue(str(error), "file") from None
        if isinstance(text, SecretStr):
            text = text.get_secret_value()
        return None if text is None else text.strip()

    @property
    def hash(self) -> str:
        return (self.sha256 or hash_token(self.secret or "")).lower()


class Limits(Section):
    """What one team, and each of its users, may ask of the gateway."""

    calls_per_minute: PositiveInt | None = None
    """Calls a minute, by all the team's users and in all replicas together. A minute's worth may come at once.
    Searches are counted apart, against the same number. The default is no limit.
    """
    calls_per_minute_per_user: PositiveInt | None = None
    """The same for each user. A call that one limit refuses does not count against the other. Holders of tokens
    without a name are one user. The default is no limit.
    """
    concurrent_calls: PositiveInt | None = None
    """The team's calls in flight at once, in each process. The default is 1,000."""
    concurrent_calls_per_user: PositiveInt | None = None
    """The same for each user. The default is no limit but the team's."""
    user_connections: PositiveInt | None = None
    """Connections to servers that the team's named users hold between them. The default is 500."""
    http_megabytes: PositiveInt | None = None
    """Memory for HTTP requests in flight and unread replies. Sessions get half as much again. The default is 256."""

    def within(self, outer: "Limits") -> "Limits":
        """Take the lower of each two limits. One that is left out does not count."""
        lowest = {}
        for name, own in self:
            given = [limit for limit in (own, getattr(outer, name)) if limit is not None]
            lowest[name] = min(given, default=None)
        return self.model_copy(update=lowest)

    def or_else(self, defaults: "Limits") -> "Limits":
        return defaults.model_copy(update=self.model_dump(exclude_none=True))


DEFAULT_LIMITS = Limits(concurrent_calls=1000, user_connections=500, http_megabytes=256)


class Grant(Rules):
    """A team's use of one server."""

    read_only: bool = False
    """Only the server's read-only tools exist for the team."""
    env: dict[str, Text] = Field(default={}, repr=False)
    """Added to the server's `env` for this team."""
    headers: Headers = Field(default={}, repr=False)
    """Added to the server's `headers` for this team."""


def _names_as_mapping(value: Any) -> Any:
    names = [value] if isinstance(value, str) else value
    return dict.fromkeys(names) if isinstance(names, list) and all(isinstance(n, str) for n in names) else value


def _text_as_token(value: Any) -> Any:
    return {"token": value or ""} if isinstance(value, str | None) else value


class TeamConfig(Section):
    """Who belongs to a team, and what it may use."""

    tokens: Annotated[tuple[Annotated[Token, BeforeValidator(_text_as_token)], ...], OneOrMore] = ()
    """Bearer tokens, each as text or as a mapping. All are valid at once, so that they can be rotated. `toolsift token
    add` issues tokens that are not in the config. See docs/people.md.
    """
    servers: Annotated[dict[str, Grant], BeforeValidator(_names_as_mapping, dict[str, Grant] | list[str])] = {}
    """The servers that the team may use: a list of keys, or a mapping from keys to rules."""
    read_only: bool = False
    """Only read-only tools exist for the team."""
    limits: Limits = Limits()
    """The team's limits. Each one that is left out comes from the top-level `limits`."""
    scripts: ScriptsOfTeam = TeamScripts()
    overview: str | None = Field(default=None, max_length=4000)
    """Replaces the list of servers in the search tool's description."""

    @classmethod
    def normalize(cls, written: dict[str, Any]) -> dict[str, Any]:
        if written.get("tokens", ...) is None:
            raise InvalidValue("the token is empty. Give one, or remove `tokens`.", "tokens")
        return written


class Allowance(Section):
    """What the operator lets a team's own file do."""

    variables: Annotated[tuple[str, ...], OneOrMore] = ()
    """Names or globs of the variables that the file may read."""
    servers: Annotated[tuple[str, ...], OneOrMore] = ("*",)
    """Keys or globs of the servers that it may choose. The default is all."""
    read_only: bool = False
    """Limits the team to read-only tools, whatever its file says."""
    limits: Limits = Limits()
    """The team's limits. Its file can only lower them."""
