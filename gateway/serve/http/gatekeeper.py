"""Who is calling, and whether the request may come in at all."""

from ipaddress import ip_address
from socket import gethostname
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException

from gateway.config import Caller, Config
from gateway.config.teams import hash_token
from gateway.errors import ConfigError


class Gatekeeper:
    """The rules of one config, for a gateway that listens on `host`."""

    def __init__(self, config: Config, host: str) -> None:
        settings = config.settings
        self._config = config
        self._has_credentials = bool(config.callers_by_token_hash)
        self._is_local = _is_loopback(host)
        self.is_open = (
            not self._has_credentials and self._is_local and len(config.teams) == 1 and not settings.public_url
        )
        public = urlsplit(settings.public_url or "")
        own_names = () if self._is_local else (gethostname(), host)
        self._hosts = {_name_in(name) for name in (*settings.http.allowed_hosts, public.netloc, *own_names)} - {""}
        self._origins = {origin.lower().rstrip("/") for origin in settings.http.allowed_origins}
        self._origins |= {f"{public.scheme}://{public.netloc}".lower()} if public.netloc else set()
        self._passed: set[tuple[str, str | None]] = set()

    def check_start(self) -> None:
        if not self.is_open and not self._has_credentials:
            raise ConfigError(
                f"{self._config.path}: HTTP without credentials is allowed only on loopback, with one team and no "
                "`public_url`. Give each team `tokens`."
            )

    def check_address(self, host: str, origin: str | None) -> None:
        """Keeps out web pages, also those that point a name of their own at this machine."""
        if (host, origin) in self._passed:
            return
        name = _name_in(host)
        if not (name in self._hosts or _is_loopback(name) or (not self._is_local and _is_address(name))):
            raise HTTPException(
                421, "This Host is not known here. Set `public_url`, or list it in `http.allowed_hosts`."
            )
        if origin is not None and not self._allows(origin.lower(), host.lower()):
            raise HTTPException(403, "This Origin is not allowed. List it in `http.allowed_origins`.")
        if len(self._passed) < 1000:
            self._passed.add((host, origin))

    async def identify(self, authorization: str | None, team: str | None) -> Caller:
        """A team that is not the caller's looks the same as one that does not exist."""
        callers = await self._callers(authorization)
        if not callers:
            challenge = 'Bearer error="invalid_token"' if authorization else "Bearer"
            raise HTTPException(401, "Send a valid token as `Authorization: Bearer`.", {"WWW-Authenticate": challenge})
        if team is None and len(callers) > 1:
            raise HTTPException(400, f"Name a team, as in /teams/{callers[0].team}/mcp.")
        for caller in callers:
            if team in (None, caller.team):
                return caller
        raise HTTPException(403, "This token is not for that team.")

    async def _callers(self, authorization: str | None) -> tuple[Caller, ...]:
        if self.is_open:
            return tuple(map(Caller, self._config.teams))
        scheme, _, token = (authorization or "").partition(" ")
        # Looking up a hash takes no time that depends on how much of a token is right.
        return (
            self._config.callers_by_token_hash.get(hash_token(token.strip()), ()) if scheme.lower() == "bearer" else ()
        )

    def _allows(self, origin: str, host: str) -> bool:
        scheme, _, address = origin.partition("://")
        is_own = address == host or (self._is_local and _is_loopback(_name_in(address)))
        return origin in self._origins or (scheme in ("http", "https") and is_own)


def _name_in(address: str) -> str:
    name, _, port = address.lower().rpartition(":")
    return (name if port.isdigit() and name and (":" not in name or name.endswith("]")) else address.lower()).strip(
        "[]"
    )


def _is_address(name: str) -> bool:
    try:
        return bool(ip_address(name))
    except ValueError:
        return False


def _is_loopback(name: str) -> bool:
    return name == "localhost" or (_is_address(name) and ip_address(name).is_loopback)
