"""Takes a user's browser from a sign-in link to the server's issuer and back, or to a form for `user_env`.

A link is the same for a whole team and proves nothing. The browser has to show who it is, and the sign-in becomes
that caller's. Each redirect to an issuer, and each form, is tied to the browser by a cookie. So no address that is
passed on can put one person's account under another's name.

A sign-in to the dashboard at the identity provider takes the same way, so the provider needs only one redirect URI.

HTTP Basic is not taken here, because a link can carry it: `https://x:TOKEN@gateway/...`.
"""

from secrets import token_urlsafe

import msgspec
from mcp.client.oauth import AuthorizationRequest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from gateway.config import ServerSpec
from gateway.core import Gateway
from gateway.errors import ToolsiftError
from gateway.identity import Caller
from gateway.serve.auth.authenticator import Authenticator
from gateway.serve.auth.forms import read_form
from gateway.serve.auth.oidc import OidcLogin
from gateway.serve.auth.result import AuthenticationError
from gateway.serve.auth.sessions import Sessions
from gateway.serve.auth.sign_in_pages import HEADERS, ask_for_secrets, ask_who, notice
from gateway.sources.oauth.sign_in import SignIn
from gateway.state import PENDING_LOGINS
from gateway.urls import SIGN_IN_AT_PROVIDER, SIGN_IN_CALLBACKS, page_or_first, sign_in_link
from gateway.util.values import digest

PENDING_SECONDS = 30 * 60
MAX_NAMES_LENGTH = 500
"""For a link's team and server, which are stored before anyone has shown who they are."""
NO_SUCH_LOGIN = "This browser has no such sign-in under way. Open your own link again."
STARTS_PER_MINUTE = 30
"""For each caller."""
OIDC_LOGINS_PER_MINUTE = 300
"""For all browsers that are not yet known, between them."""


class PendingLogin(msgspec.Struct):
    """A login that was redirected to an issuer. It is stored, since the browser may come back to another replica."""

    team: str
    server: str
    user: str | None
    """None while it is at the identity provider, to find that out."""
    page: str | None = None
    """Where it goes on to, if it is a sign-in to the dashboard and to no server."""


class SignInHandler:
    """Handles one request to a sign-in link or its callback."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._gateway: Gateway = request.state.gateway
        self._authenticator: Authenticator = request.state.authenticator
        self._address = self._gateway.sign_ins.address or ""
        self._redirect_uri = self._address + SIGN_IN_CALLBACKS + "{issuer_hash}"
        self._is_https = self._address.startswith("https:")

    async def answer(self) -> Response:
        try:
            if not self._address:
                raise HTTPException(404, "Sign-in links need the gateway's `public_url`.")
            if "team" in self._request.path_params:
                return await self._open_link()
            if self._request.scope["path"] == SIGN_IN_AT_PROVIDER:
                page = page_or_first(self._request.query_params.get("next", ""))
                return await self._start_oidc_login(PendingLogin("", "", None, page))
            return await self._handle_callback()
        except AuthenticationError as fault:
            return self._refuse(403, f"That does not show who you are. {fault}")
        except HTTPException as refusal:
            return self._refuse(refusal.status_code, refusal.detail)
        except ToolsiftError as error:
            return self._refuse(400, str(error))

    async def _open_link(self) -> Response:
        request = self._request
        team, server = request.path_params["team"], request.path_params["server"]
        if len(team) + len(server) > MAX_NAMES_LENGTH:
            raise HTTPException(404, "There is no such sign-in link.")
        authorization = request.headers.get("authorization", "")
        if request.method == "POST":
            form = await read_form(request)
            if "state" in form:
                return await self._save_secrets(form)
            if (token := form.get("token")) is None:
                return await self._start_oidc_login(PendingLogin(team, server, None))
            authorization = f"Bearer {token}"
        elif not (self._authenticator.is_open or authorization.lower().startswith("bearer ")):
            return ask_who(server, has_provider=self._gateway.config.settings.jwt is not None)
        return await self._start(await self._authenticator.identify(authorization, team), server)

    async def _start_oidc_login(self, pending: PendingLogin) -> Response:
        await self._limit("", OIDC_LOGINS_PER_MINUTE)
        session = token_urlsafe(32)
        authorization = await self._oidc_login(session).start(self._redirect_uri)
        return await self._redirect(pending, session, authorization)

    async def _start(self, caller: Caller, server: str) -> Response:
        await self._limit(caller.id, STARTS_PER_MINUTE)
        session = token_urlsafe(32)
        pending = PendingLogin(caller.team, server, caller.user)
        if names := self._spec_for(caller, server).user_env:
            state = token_urlsafe(32)
            link = self._address + sign_in_link(caller.team, server)
            page = ask_for_secrets(server, caller.user or f"the team {caller.team}", names, link, state)
            return await self._tie_to_browser(pending, session, state, page)
        authorization = await self._sign_in(caller, server).start(session, self._redirect_uri)
        return await self._redirect(pending, session, authorization)

    async def _save_secrets(self, form: dict[str, str]) -> Response:
        session, pending = await self._pending_login(form["state"])
        if pending.user is None:
            raise HTTPException(403, NO_SUCH_LOGIN)
        caller = Caller(pending.team, pending.user)
        names = self._spec_for(caller, pending.server).user_env
        values = {name: form.get(f"env.{name}", "").strip() for name in names}
        await self._gateway.sign_ins.user_secrets.save(pending.server, caller, values)
        await self._gateway.state.data.delete(PENDING_LOGINS, [digest(session)])
        response = _signed_in(pending.server)
        response.delete_cookie(self._cookie(form["state"]), secure=self._is_https, httponly=True)
        return response

    async def _redirect(self, pending: PendingLogin, session: str, authorization: AuthorizationRequest) -> Response:
        response = RedirectResponse(authorization.url, 303, HEADERS)
        return await self._tie_to_browser(pending, session, authorization.state, response)

    async def _tie_to_browser(self, pending: PendingLogin, session: str, state: str, response: Response) -> Response:
        entry = {digest(session): msgspec.json.encode(pending)}
        await self._gateway.state.data.put(PENDING_LOGINS, entry, seconds=PENDING_SECONDS)
        response.set_cookie(self._cookie(state), session, PENDING_SECONDS, secure=self._is_https, httponly=True)
        return response

    async def _pending_login(self, state: str) -> tuple[str, PendingLogin]:
        """Return this browser's session for a state, and the login that it has begun."""
        session = self._request.cookies.get(self._cookie(state), "")
        stored = (await self._gateway.state.data.get(PENDING_LOGINS, [digest(session)])).get(digest(session))
        if stored is None:
            raise HTTPException(403, NO_SUCH_LOGIN)
        return session, msgspec.json.decode(stored, type=PendingLogin)

    async def _handle_callback(self) -> Response:
        request = self._request
        state = request.query_params.get("state", "")
        session, pending = await self._pending_login(state)
        callback_url = f"{self._address}{request.url.path}?{request.url.query}"
        if pending.page is not None:
            found = await self._authenticator.check_login(await self._oidc_login(session).finish(callback_url))
            response: Response = RedirectResponse(f"{self._address}/{pending.page}", 303, HEADERS)
            await Sessions(self._gateway.state.data).begin(found, request, response, self._is_https)
        elif pending.user is None:
            token = await self._oidc_login(session).finish(callback_url)
            response = await self._start(
                await self._authenticator.identify(f"Bearer {token}", pending.team), pending.server
            )
        else:
            await self._sign_in(Caller(pending.team, pending.user), pending.server).finish(session, callback_url)
            response = _signed_in(pending.server)
        response.delete_cookie(self._cookie(state), secure=self._is_https, httponly=True)
        return response

    def _sign_in(self, caller: Caller, server: str) -> SignIn:
        if (spec := self._spec_for(caller, server)).auth is None:
            raise HTTPException(403, NO_SUCH_LOGIN)
        return self._gateway.sign_ins.for_server(spec)

    def _spec_for(self, caller: Caller, server: str) -> ServerSpec:
        """Return a server to which the caller signs in alone. A shared sign-in is the operator's to make."""
        config = self._gateway.config
        if self._authenticator.admits(caller) and server in config.teams[caller.team].servers:
            spec = config.spec_for(server, caller)
            has_sign_in = spec.user_env or (spec.auth and spec.auth.owner)
            if has_sign_in and spec.isolation == "user" and not spec.problem:
                return spec
        raise HTTPException(404, "Your team has no such server that users sign in to.")

    def _oidc_login(self, session: str) -> OidcLogin:
        if (jwt := self._gateway.config.settings.jwt) is None:
            raise AuthenticationError("Give your token.")
        return OidcLogin(jwt, self._address, self._gateway.state.data, session)

    def _cookie(self, state: str) -> str:
        """Name one login's cookie, so that several can be pending. The prefix keeps other hosts from setting it."""
        return f"{'__Host-' if self._is_https else ''}toolsift-{digest(state)[:16]}"

    async def _limit(self, key: str, per_minute: int) -> None:
        if await self._gateway.state.rates.take(f"/sign-in/{key}", per_minute):
            raise HTTPException(429, f"More than {per_minute} sign-ins were started in a minute. Try again soon.")

    def _refuse(self, status: int, reason: str) -> Response:
        if status == 403:
            self._gateway.audit.note_unauthorized(self._request.url.path)
        return notice("Not signed in", reason, status)


def _signed_in(server: str) -> Response:
    return notice(f"Signed in to {server}", "You can close this tab and try again.")
