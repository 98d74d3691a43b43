"""One owner's sign-in to one server."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial

import httpx2
from mcp.client.oauth import (
    AuthContext,
    AuthorizationRequest,
    AuthorizationRequiredError,
    Challenge,
    OAuthApp,
    OAuthError,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)
from pydantic import ValidationError

from gateway.config import ServerSpec
from gateway.errors import NotFound, Unavailable
from gateway.sources.oauth.context import SignInContext
from gateway.sources.oauth.settings import explain, server_settings
from gateway.sources.oauth.store import TokenStore
from gateway.sources.tls import context_for
from gateway.state import CHALLENGES, StoreError
from gateway.util.tasks import wait_for
from gateway.util.values import compact, digest

CHALLENGE_SECONDS = 24 * 3600


class SignInFailed(Unavailable):
    """A sign-in is missing or broken."""


class SignIn(httpx2.Auth):
    """Authenticates requests to a server. It reads the tokens from the store each time, so all processes agree."""

    def __init__(self, spec: ServerSpec, context: SignInContext) -> None:
        assert spec.auth and spec.url
        self._spec = spec
        self._auth = spec.auth
        self._context = context
        self.missed = asyncio.Event()
        """Set while a person has to sign in."""
        self._missed_with: str | None = None
        self._issuer = spec.auth.issuer
        self._store = TokenStore(context.data, partial(context.redactor.hold, spec))
        self._app = OAuthApp(
            "toolsift",
            store=self._store,
            client_metadata_url=spec.auth.client_metadata_url,
            server_settings=self._settings,
            http_client_factory=lambda: httpx2.AsyncClient(verify=context_for(spec.tls)),
        )
        self._key = digest([spec.url, spec.server, spec.auth.owner])

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        async with self._explained() as user, aclosing(user.async_auth_flow(request)) as flow:
            with suppress(StopAsyncIteration):
                request = await anext(flow)
                while True:
                    request = await flow.asend((yield request))

    async def require(self) -> None:
        """Raise `SignInFailed` unless there are tokens, or the gateway can get them without a person."""
        async with self._explained() as user:
            if await user.get_tokens():
                return
            if self._auth.grant != "client_credentials":
                raise SignInFailed(f"The server `{self._spec.server}` needs a sign-in. {self.advice}")
            await user.refresh()

    async def wait_for_renewal(self, unless: asyncio.Event) -> bool:
        """Wait until someone has signed in. Return False if `unless` is set first."""
        with self._context.waiting():
            while not await self._is_renewed():
                if unless.is_set():
                    return False
                await wait_for(unless, self._context.poll_seconds)
        return True

    async def follow(self, on_renewal: Callable[[], None]) -> None:
        while await self.missed.wait():
            await self.wait_for_renewal(unless=asyncio.Event())
            on_renewal()

    async def _is_renewed(self) -> bool:
        """Whether the sign-in that was missed has been made, by any process. It asks no server."""
        with suppress(SignInFailed):
            async with self._explained() as user:
                if (tokens := await user.get_tokens()) and tokens.access_token != self._missed_with:
                    self.missed.clear()
        return not self.missed.is_set()

    async def in_local_browser(self, open_url: Callable[[str], Awaitable[object]] | None = None) -> None:
        async with self._explained() as user:
            if self._auth.grant == "client_credentials":
                await user.refresh()
            else:
                await self._find_issuer(user)
                await authorize_in_browser(user, await self._last_challenge(), open_url=open_url)

    async def start(self, session: str, redirect_uri: str) -> AuthorizationRequest:
        """Start a sign-in in a remote browser. Only the same `session` can finish, in any process."""
        async with self._explained() as user:
            await self._find_issuer(user)
            challenge = await self._last_challenge()
            return await user.start_authorization(challenge, session_id=session, redirect_uri=redirect_uri)

    async def finish(self, session: str, callback_url: str) -> None:
        async with self._explained() as user:
            await self._find_issuer(user)
            await user.finish_authorization(callback_url, session_id=session)

    async def end(self) -> bool:
        """Forget the tokens. True if the issuer has revoked them too."""
        async with self._explained() as user:
            await self._context.data.delete(CHALLENGES, [self._key])
            if await user.get_tokens() is None and not (await user.status()).failure:
                raise NotFound(f"No such sign-in to `{self._spec.server}` is stored. Check --team and --user.")
            return await user.delete_tokens()

    @property
    def advice(self) -> str:
        """The instructions for signing in, which the model is to pass on to its user."""
        return self._context.advice(self._spec.server, self._auth.owner, self._spec.isolation == "user")

    @asynccontextmanager
    async def _explained(self) -> AsyncIterator[UserAuth]:
        server = self._spec.server
        try:
            yield self._app.auth(self._spec.url or "", user_id=compact(self._auth.owner), account=digest(server))
        except AuthorizationRequiredError as error:
            await self._miss(error.challenge)
            lack = "more permissions" if error.reason == "insufficient_scope" else "a sign-in"
            raise SignInFailed(f"The server `{server}` needs {lack}. {self.advice}") from None
        except (OAuthError, StoreError) as error:
            reason = self._context.redactor.redact(explain(error) if isinstance(error, OAuthError) else str(error))
            raise SignInFailed(f"Cannot sign in to `{server}`: {reason}") from None

    async def _miss(self, challenge: Challenge | None) -> None:
        """Note that a sign-in is needed. The challenge is stored, since another process may need its scopes."""
        tokens = self._store.last_tokens
        self._missed_with = tokens.access_token if tokens else None
        self.missed.set()
        if challenge:
            with suppress(StoreError):
                entry = {self._key: challenge.model_dump_json().encode()}
                await self._context.data.put(CHALLENGES, entry, seconds=CHALLENGE_SECONDS)

    async def _last_challenge(self) -> Challenge | None:
        stored = (await self._context.data.get(CHALLENGES, [self._key])).get(self._key)
        try:
            return Challenge.model_validate_json(stored) if stored else None
        except ValidationError:
            return None

    async def _find_issuer(self, user: UserAuth) -> None:
        """Discover the issuer if the config names none, as it may for a client without a secret."""
        if self._auth.client_id and not self._issuer:
            self._issuer = (await user.discover()).authorization_server.issuer

    async def _settings(self, context: AuthContext) -> ServerSettings:
        try:
            return server_settings(self._auth, context.server_url, self._issuer)
        except ValueError as error:
            raise OAuthError(f"its `auth` cannot be used: {str(error).replace('=', '')}") from None
