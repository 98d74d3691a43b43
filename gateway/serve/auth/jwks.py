"""Fetches and caches an identity provider's public keys."""

import asyncio
import logging
import time
from typing import Any
from urllib.parse import urlsplit

import httpx2
from jwt import PyJWK, PyJWKSet, PyJWTError
from starlette.exceptions import HTTPException

from gateway.config.models.jwt import JwtConfig
from gateway.urls import is_secure
from gateway.util.failures import Cooldown
from gateway.util.http import plain_client

logger = logging.getLogger(__name__)

UNREADABLE = (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, ValueError, PyJWTError)
FETCH_SECONDS = 5
COOLDOWN_SECONDS = 5
"""The least time between two fetches. Anyone can cause one, by sending a token with an unknown key."""
OUTAGE_SECONDS = 3600
"""While the issuer cannot be reached, its last keys count for this much longer. Then no JWT does."""


class JwksCache:
    def __init__(self, config: JwtConfig) -> None:
        self.config = config
        self._keys: list[PyJWK] = []
        self._read_at = 0.0
        self._has_failed = False
        self._cooldown = Cooldown()
        self._reading = asyncio.Lock()

    @property
    def good_until(self) -> float:
        """The time until which a check against these keys stays valid."""
        return max(self._read_at + self.config.keys_seconds, time.time() + self._cooldown.seconds_left)

    async def named(self, key_id: str | None) -> list[PyJWK]:
        """Return the keys that may have signed a token with this `kid`."""
        has_key = bool(self._named(key_id))
        is_stale = time.time() >= self._read_at + self.config.keys_seconds
        if not has_key or (is_stale and not self._reading.locked()):
            async with self._reading:
                if not self._cooldown.is_active:
                    await self._read()
                    self._cooldown.start(min(COOLDOWN_SECONDS, self.config.keys_seconds))
        keys = self._named(key_id)
        if not keys and self._has_failed:
            message = "The identity provider's keys cannot be read, so this token cannot be checked. Try again soon."
            raise HTTPException(503, message, {"Retry-After": str(COOLDOWN_SECONDS)})
        return keys

    def _named(self, key_id: str | None) -> list[PyJWK]:
        is_too_old = time.time() > self._read_at + self.config.keys_seconds + OUTAGE_SECONDS
        return [] if is_too_old else [key for key in self._keys if key_id in (None, key.key_id)]

    async def _read(self) -> None:
        try:
            async with asyncio.timeout(FETCH_SECONDS), plain_client() as http:
                response = await http.get(self.config.jwks_url or await self._keys_url(http))
                published = PyJWKSet.from_dict(_object_in(response.raise_for_status()))
        except UNREADABLE as error:
            logger.warning("Cannot read the keys of %s: %s", self.config.issuer, str(error) or type(error).__name__)
            self._has_failed = True
        else:
            # With a symmetric key, whoever can read it could sign.
            self._keys = [key for key in published if key.key_type != "oct" and key.public_key_use in (None, "sig")]
            self._read_at = time.time()
            self._has_failed = False

    async def _keys_url(self, http: httpx2.AsyncClient) -> str:
        if not is_secure(url := str((await metadata_of(self.config.issuer, http)).get("jwks_uri"))):
            raise ValueError("its metadata has no `jwks_uri` on HTTPS. Set `jwt.jwks_url`.")
        return url


async def metadata_of(issuer: str, http: httpx2.AsyncClient) -> dict[str, Any]:
    """Fetch an issuer's metadata, or raise one of `UNREADABLE`."""
    url = urlsplit(issuer.rstrip("/"))
    for path in (f"{url.path}/.well-known/openid-configuration", f"/.well-known/oauth-authorization-server{url.path}"):
        if (response := await http.get(url._replace(path=path).geturl())).is_success:
            metadata = _object_in(response)
            if metadata.get("issuer") != issuer:
                raise ValueError(f"it calls itself {metadata.get('issuer')!r:.200}. Write that as `jwt.issuer`.")
            return metadata
    raise ValueError(f"it answers HTTP {response.status_code} for its metadata. Check `jwt.issuer`.")


def _object_in(response: httpx2.Response) -> dict[str, Any]:
    if not isinstance(found := response.json(), dict):
        raise ValueError("its answer is not a JSON object")
    return found
