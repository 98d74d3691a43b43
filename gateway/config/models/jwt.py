"""The `jwt` section."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from gateway.config.models.base import InvalidValue, OneOrMore, Seconds, Section
from gateway.identity import Role
from gateway.urls import is_secure

EVERYONE = "*"
"""In `jwt.teams`, the group that all of the issuer's users are in."""


def _check_secure(url: str) -> str:
    if not is_secure(url):
        raise InvalidValue("write an address that starts with https://. Plain http:// is allowed only on loopback.")
    return url


SecureUrl = Annotated[str, AfterValidator(_check_secure)]
Scopes = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[!#-\[\]-~]+$")], ...],
    BeforeValidator(lambda value: value.split() if isinstance(value, str) else value),
]
Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], OneOrMore]


class JwtConfig(Section):
    """Tokens from an identity provider. See docs/sign-in.md."""

    issuer: SecureUrl
    """The provider's address, exactly as in the tokens' `iss`."""
    audience: Names = ()
    """A token's `aud` must hold one of these. The default is `public_url`, or one of the gateway's paths under it.

    If `public_url` is listed, clients ask for it on every path that is not listed itself.
    """
    jwks_url: SecureUrl | None = None
    """Where the issuer's public keys are. The default comes from its metadata."""
    keys_seconds: Seconds = 300
    """How often the keys are read again, and so how long one that was withdrawn still counts."""
    user_claim: str = "sub"
    """The claim that names the user."""
    teams_claim: str = "groups"
    """The claim that lists the user's groups. Dots lead into a nested one, as in `realm_access.roles`."""
    teams: dict[str, Names] | None = None
    """For each team, its groups, or `*` for every user. Without this, a group is the team of the same name."""
    approvers: Names = ()
    """The groups whose users may approve their own teams' waiting calls on the dashboard, or `*` for every user.

    That holds only after they sign in there through the identity provider, and never for a token that an agent sends.
    """
    operators: Names = ()
    """The groups whose users see and approve everything on the dashboard, under the same condition as `approvers`."""
    scopes: Scopes = ()
    """The scopes that clients are told to ask for. The default is `required_scopes`."""
    required_scopes: Scopes = ()
    """A token must have all of these in its `scope` or `scp`."""
    client_id: str | None = None
    """The gateway's own client at the issuer, with which people sign in to the dashboard and at sign-in links."""
    client_secret: SecretStr | None = None
    """The secret of `client_id`, if that client has one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.client_secret and not self.client_id:
            raise InvalidValue("a `client_secret` needs its `client_id`.", "client_secret")
        return self

    @classmethod
    def normalize(cls, written: dict[str, Any]) -> dict[str, Any]:
        # An empty mapping means no team. Read as left out, it would admit every group to the team of its name.
        return written | {"teams": written["teams"] or {}} if "teams" in written else written

    @property
    def scopes_to_ask(self) -> tuple[str, ...]:
        return self.scopes or self.required_scopes

    def resource_for(self, address: str, path: str) -> str:
        """Return the `resource` (RFC 8707) that clients of a path are to ask for.

        That is the path's own URL, on which strict clients insist, unless `audience` lists only the gateway as a whole.
        Of the URLs above a path, the Python SDK's client takes only the origin.
        """
        listed = {name.rstrip("/"): name for name in self.audience}
        origin = urlsplit(address)._replace(path="").geturl()
        return next((listed[url] for url in (address + path, origin, address) if url in listed), address + path)

    def teams_in(self, claims: Mapping[str, Any], known: Collection[str]) -> list[str]:
        groups = self._groups_in(claims)
        if self.teams is None:
            return [team for team in known if team in groups]
        groups.add(EVERYONE)
        return [team for team in known if not groups.isdisjoint(self.teams.get(team, ()))]

    def role_in(self, claims: Mapping[str, Any]) -> Role:
        groups = self._groups_in(claims) | {EVERYONE}
        if groups.intersection(self.operators):
            return "operator"
        return "approver" if groups.intersection(self.approvers) else "agent"

    def _groups_in(self, claims: Mapping[str, Any]) -> set[str]:
        found = claim(claims, self.teams_claim)
        listed = found if isinstance(found, list) else [found]
        return {group for group in listed if isinstance(group, str)}


def claim(claims: Mapping[str, Any], name: str) -> Any:
    """Look a claim up by its dotted path. A name may have dots of its own, as `https://example.com/groups` does."""
    if name in claims:
        return claims[name]
    outer, _, rest = name.partition(".")
    return claim(inner, rest) if isinstance(inner := claims.get(outer), dict) else None
