"""Signing in and out, and what a browser is shown in place of an HTTP error."""

from urllib.parse import quote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from gateway import urls
from gateway.core import Gateway
from gateway.serve.auth.result import AuthenticationError, TeamRequired, UnknownToken
from gateway.serve.auth.sessions import Sessions, session_of
from gateway.serve.dashboard.context import path_to_root, render
from gateway.serve.dashboard.forms import read_own_form, store_errors_as_503

TITLES = {
    403: "That is not allowed",
    404: "There is no such page",
    405: "There is no such page",
    409: "That has changed",
    421: "This address is not set up",
    429: "Too many requests",
    503: "Not available just now",
}
WRONG_TOKEN = "This token is not known here. Check that you copied all of it."


async def show(request: Request) -> Response:
    page = urls.page_or_first(request.query_params.get("next", ""))
    if request.state.authenticator.is_open:
        return RedirectResponse(f"./{page}", 303)
    notes = {"ended": "Your session has ended. Sign in again.", "out": "You are signed out."}
    return await _form(request, page, note=notes.get(request.query_params.get("after", "")))


async def with_token(request: Request) -> Response:
    gateway: Gateway = request.state.gateway
    form = await read_own_form(request, None)
    page = urls.page_or_first(form.get("next", ""))
    token = form.get("token", "").strip().removeprefix("Bearer ")
    try:
        found = await request.state.authenticator.check_and_log(f"Bearer {token}")
    except AuthenticationError as fault:
        gateway.audit.note_unauthorized(urls.SIGN_IN)
        error = WRONG_TOKEN if isinstance(fault, UnknownToken) else str(fault)
        return await _form(request, page, 403, error=error)
    response = RedirectResponse(f"./{page}", 303)
    is_https = request.headers.get("origin", str(request.url)).startswith("https:")  # a proxy hides it from the URL
    with store_errors_as_503():
        await Sessions(gateway.state.data).begin(found, request, response, is_https)
    return response


async def sign_out(request: Request) -> Response:
    await read_own_form(request, session_of(request))
    response = RedirectResponse(f".{urls.SIGN_IN}?after=out", 303)
    with store_errors_as_503():
        await Sessions(request.state.gateway.state.data).end(request, response)
    return response


def wants_page(request: Request) -> bool:
    """Whether a person's browser sent the request, and not a program."""
    return "text/html" in request.headers.get("accept", "") and urls.TeamPath.parse(request.scope["path"]).is_page


async def error_page(request: Request, refusal: HTTPException) -> Response:
    """Lead to the sign-in or to a choice of team, or else say what went wrong."""
    page = ""
    if request.method == "GET":
        query = request.scope["query_string"].decode("latin-1")
        page = urls.page_or_first(quote(request.scope["path"][1:]) + (f"?{query}" if query else ""))
    if refusal.status_code == 401:
        asked = {"next": page, "after": session_of(request) and "ended"}
        query = urlencode({name: value for name, value in asked.items() if value})
        return RedirectResponse(f"{path_to_root(request)}{urls.SIGN_IN[1:]}?{query}".rstrip("?"), 303)
    if isinstance(refusal, TeamRequired):
        return await render(request, "teams", target=page)
    is_bare = refusal.status_code in (404, 405)
    message = "Check the address for a typing mistake." if is_bare else refusal.detail
    title = TITLES.get(refusal.status_code, "That did not work")
    response = await render(request, "error", refusal.status_code, title=title, message=message)
    response.headers.update(refusal.headers or {})
    return response


async def _form(
    request: Request, page: str, status: int = 200, note: str | None = None, error: str | None = None
) -> Response:
    gateway: Gateway = request.state.gateway
    provider = None
    if gateway.config.settings.jwt and gateway.sign_ins.address:
        provider = gateway.sign_ins.address + urls.SIGN_IN_AT_PROVIDER  # the host to which the provider sends it back
    return await render(request, "sign_in", status, target=page, provider=provider, note=note, error=error)
