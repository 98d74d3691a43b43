"""Checks a request's `Host`, `Origin` and credential, and identifies its caller.

The JWT libraries are imported only for a config that has a `jwt` section.
"""

import time
from base64 import b64decode
from collections import defaultdict
from ipaddress import ip_address
from socket import gethostname
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from cachetools import FIFOCache
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from gateway.config import Config
from gateway.config.models.teams import hash_token
from gateway.errors import ConfigError
from gateway.identity import Caller, Role, user_of_jwt
from gateway.serve.auth.refusals import RefusalLog, quoted
from gateway.serve.auth.result import AuthenticationError, AuthResult, Credential, TeamRequired, UnknownToken
from gateway.serve.auth.tokens import PREFIX, TokenCache
from gateway.state import StoreError
from gateway.urls import RESOURCE_METADATA, TEAMS, is_loopback

if TYPE_CHECKING:
    from gateway.serve.auth.jwt import JwtVerifier

MAX_CACHED_LENGTH = 600


class Authenticator:
    """Applies the access rules of one config, for a gateway that listens on `host`."""

    def __init__(self, config: Config, host: str, tokens: TokenCache, before: "Authenticator | None" = None) -> None:
        settings = config.settings
        self._config = config
        self._host = host
        self._tokens = tokens
        self._by_token_hash = _tokens_in(config)
        agents = [found for found in self._by_token_hash.values() if found.role == "agent"]
        self._known = {caller for found in agents for caller in found.callers}
        self._verifier: JwtVerifier | None = None
        if settings.jwt:
            from gateway.serve.auth import jwt

            self._verifier = jwt.JwtVerifier(settings.jwt, config, before._verifier if before else None)
        self._is_local = is_loopback(host)
        # Withdrawing the last token must not let everyone in.
        self._was_guarded: bool = config.has_credentials or (before is not None and before._was_guarded)
        self._may_be_open = self._is_local and config.may_be_open and not self._was_guarded
        self._anyone = AuthResult(tuple(map(Caller, config.teams)))
        public = urlsplit(settings.public_url or "")
        own_names = () if self._is_local else (gethostname(), host)
        self._hosts = {_name_in(name) for name in (*settings.http.allowed_hosts, public.netloc, *own_names)} - {""}
        self.listed_origins = frozenset(origin.lower().rstrip("/") for origin in settings.http.allowed_origins)
        self._origins = set(self.listed_origins)
        if public.netloc:
            self._origins.add(f"{public.scheme}://{public.netloc}".lower())
        self._allowed: FIFOCache[tuple[str, str | None], bool] = FIFOCache(1000)
        self._refusals = RefusalLog()

    @property
    def is_open(self) -> bool:
        """Whether callers need no credential."""
        return self._may_be_open and not self._may_have_issued_tokens

    @property
    def _may_have_issued_tokens(self) -> bool:
        """Whether the store has tokens, or is an unread Valkey. Tokens in SQLite always leave a marker beside it."""
        return self._tokens.were_issued or not (self._tokens.was_read or self._config.settings.state.url is None)

    def check_reachable(self) -> None:
        if not (self._may_be_open or self._config.has_credentials or self._may_have_issued_tokens):
            raise ConfigError(
                f"{self._config.path}: HTTP without credentials is allowed only on loopback, with one team and no "
                "`public_url`, and from the start. Issue a token with `toolsift token add`, give each team `tokens`, "
                "or add a `jwt` section."
            )
        settings = self._config.settings
        if settings.jwt and not (settings.jwt.audience or settings.public_url):
            raise ConfigError(
                f"{self._config.path}: no JWT could be for this gateway. Set `jwt.audience` or `public_url`."
            )

    def check_address(self, host: str, origin: str | None) -> None:
        """Refuse an unknown `Host` or `Origin`. That keeps out web pages, also under DNS rebinding."""
        if (host, origin) in self._allowed:
            return
        name = _name_in(host)
        if not (name in self._hosts or is_loopback(name) or (not self._is_local and _is_address(name))):
            raise HTTPException(
                421, "This Host is not known here. Set `public_url`, or list it in `http.allowed_hosts`."
            )
        if origin is not None and not self._allows(origin.lower(), host.lower()):
            raise HTTPException(403, "This Origin is not allowed. List it in `http.allowed_origins`.")
        if len(host) + len(origin or "") < MAX_CACHED_LENGTH:
            self._allowed[host, origin] = True

    async def identify(self, authorization: str | None, team: str | None) -> Caller:
        """Return the caller that an agent's credential proves in `team`, or raise `AuthenticationError`."""
        found = await self.check_and_log(authorization)
        if found.role != "agent":
            raise HTTPException(403, f"An {found.role}'s token is only for the dashboard. Give an agent its own token.")
        return self.caller_in(found, team)

    async def check_and_log(self, authorization: str | None) -> AuthResult:
        try:
            return await self.check(authorization)
        except AuthenticationError as fault:
            if authorization:
                self._refusals.add(fault.reason, fault.detail)
            raise

    def caller_in(self, found: AuthResult, team: str | None) -> Caller:
        """Pick a credential's caller in `team`. A team that is not theirs looks like one that does not exist."""
        callers = found.callers
        if team is None and len(callers) > 1:
            paths = " or ".join(TEAMS + caller.team for caller in callers[:10])
            raise TeamRequired(400, f"Name a team: begin the path with {paths}.")
        for caller in callers:
            if team in (None, caller.team):
                return caller
        reason = "This token is not for that team." if team else "This token is for no team here."
        asked = f", but the path names {quoted(team)}" if team else ""
        detail = f"Its teams are {quoted([caller.team for caller in callers])}{asked}. {found.basis} {found.advice}"
        self._refusals.add(reason, detail.strip())
        raise HTTPException(403, f"{reason} {found.advice}".strip())

    async def check(self, authorization: str | None) -> AuthResult:
        if self.is_open:
            return self._anyone
        scheme, _, token = (authorization or "").partition(" ")
        if scheme.lower() == "bearer":
            # Looking up a hash takes no time that depends on how much of a token is right.
            token = token.strip()
            key = hash_token(token)
            if found := self._by_token_hash.get(key):
                self._tokens.note_use(key)
                return found
            if token.startswith(PREFIX):
                return await self._check_issued(key)
            if self._verifier and token.count(".") == 2:
                return await self._verifier.check(token, key)
        if self._may_be_open and not self._tokens.was_read:
            raise _store_is_down()
        raise UnknownToken("Send a valid token as `Authorization: Bearer`.", self._explain_unknown(scheme))

    async def check_login(self, token: str) -> AuthResult:
        """Check a JWT that the gateway has just got from the identity provider. Only there do groups give a role."""
        found = await self.check_and_log(f"Bearer {token}")
        return await self.recheck(Credential(claims=found.credential.claims, is_from_login=True))

    async def recheck(self, credential: Credential) -> AuthResult:
        """Return what a credential that was checked before proves now, or raise `AuthenticationError`."""
        if self.is_open:
            return await self.check(None)
        if credential.claims and self._verifier:
            return self._verifier.recheck(credential)
        if found := self._by_token_hash.get(credential.token_hash):
            return found
        return await self._check_issued(credential.token_hash)

    async def _check_issued(self, key: str) -> AuthResult:
        try:
            issued = await self._tokens.find(key)
        except StoreError:
            issued = self._tokens.by_hash.get(key)
            if issued is None or self._config.settings.state.tokens_while_down == "refuse":
                raise _store_is_down() from None
        if issued is None:
            detail = "It is not in `toolsift token list`: it was revoked, mistyped, or issued for another gateway."
            raise AuthenticationError("This token is unknown, or was revoked. Ask the operator for a new one.", detail)
        if time.time() >= issued.until:
            detail = f"It has expired, and belongs to {quoted(issued.name)} in {quoted(issued.team)}."
            raise AuthenticationError("This token has expired. Ask the operator for a new one.", detail)
        if issued.team not in self._config.teams:
            detail = f"It belongs to {quoted(issued.name)} in {quoted(issued.team)}, which is no team of the config."
            raise AuthenticationError("This token's team no longer exists.", detail)
        self._tokens.note_use(key)
        return AuthResult((issued.caller,), issued.until, role=issued.role, credential=Credential(key))

    def _explain_unknown(self, scheme: str) -> str:
        if scheme.lower() != "bearer":
            return "The `Authorization` header does not begin with `Bearer `."
        if self._verifier is None:
            return "It is in no team's `tokens`, and the config has no `jwt` section."
        return (
            "It is in no team's `tokens`, and is no signed JWT. An identity provider may give an opaque or encrypted "
            "token when it ignores the `resource` that a client asks for."
        )

    def admits(self, caller: Caller) -> bool:
        """Whether any agent's credential could still prove this caller."""
        is_from_issuer = self._verifier is not None and caller.user.startswith(user_of_jwt(""))
        has_token = caller in self._known or caller in self._tokens.callers
        return caller.team in self._config.teams and (self.is_open or is_from_issuer or has_token)

    def challenge(
        self, fault: AuthenticationError, headers: dict[str, str], path: str, for_browser: bool
    ) -> HTTPException:
        """Build the refusal that tells a client where to sign in (RFC 9728), or has a browser ask for the token."""
        parts = {"error": fault.code} if "authorization" in headers else {}
        if jwt := self._config.settings.jwt:
            parts["resource_metadata"] = (
                self.address(headers.get("host", "")) + RESOURCE_METADATA + quote(path.rstrip("/"))
            )
            parts["scope"] = " ".join(jwt.scopes_to_ask)
        bearer = "Bearer " + ", ".join(f'{name}="{value}"' for name, value in parts.items() if value)
        challenges = [bearer.strip(), 'Basic realm="toolsift"'] if for_browser else [bearer.strip()]
        return HTTPException(
            fault.status, str(fault), Headers(raw=[(b"www-authenticate", c.encode()) for c in challenges])
        )

    def address(self, host: str) -> str:
        """Return the gateway's address as this request's client knows it."""
        return (self._config.settings.public_url or f"http://{quote(host, safe=':[]')}").rstrip("/")

    def address_for_browsers(self, port: int) -> str | None:
        """Return the base of sign-in links. It is never taken from a request, whose sender could redirect others."""
        own = f"[{self._host}]:{port}" if ":" in self._host else f"{self._host}:{port}"
        return self.address(own) if self._is_local or self._config.settings.public_url else None

    def _allows(self, origin: str, host: str) -> bool:
        scheme, _, address = origin.partition("://")
        is_own = address == host or (self._is_local and is_loopback(_name_in(address)))
        return origin in self._origins or (scheme in ("http", "https") and is_own)


def _store_is_down() -> HTTPException:
    return HTTPException(503, "The gateway cannot read its tokens just now. Try again shortly.", {"Retry-After": "2"})


def _tokens_in(config: Config) -> dict[str, AuthResult]:
    """Map the hashes of the config's tokens to what they prove. One with several roles is an agent's."""
    roles = defaultdict[str, set[Role]](set)
    for team in config.teams.values():
        for token in team.tokens:
            roles[token.hash].add(token.role)
    return {
        key: AuthResult(callers, role=roles[key].pop() if len(roles[key]) == 1 else "agent", credential=Credential(key))
        for key, callers in config.callers_by_token_hash.items()
    }


def basic_as_bearer(authorization: str | None) -> str | None:
    """Turn the password of HTTP Basic into a bearer token. A browser can ask only for a name and a password."""
    scheme, _, encoded = (authorization or "").partition(" ")
    if scheme.lower() != "basic":
        return authorization
    try:
        return f"Bearer {b64decode(encoded).decode().partition(':')[2]}"
    except ValueError:
        return None


def _name_in(address: str) -> str:
    name, _, port = address.rpartition(":")
    has_port = port.isdigit() and name and (":" not in name or name.endswith("]"))
    return (name if has_port else address).lower().strip("[]")


def _is_address(name: str) -> bool:
    try:
        return bool(ip_address(name))
    except ValueError:
        return False
