"""Signing in to the dashboard, and out."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from gateway import urls
from gateway.core import Gateway
from gateway.serve.auth.result import AuthenticationError, UnknownToken
from gateway.serve.auth.sessions import Sessions, session_of
from gateway.serve.dashboard.context import render
from gateway.serve.dashboard.forms import read_own_form, store_errors_as_503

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


async def _form(
    request: Request, page: str, status: int = 200, note: str | None = None, error: str | None = None
) -> Response:
    gateway: Gateway = request.state.gateway
    provider = None
    if gateway.config.settings.jwt and gateway.sign_ins.address:
        provider = gateway.sign_ins.address + urls.SIGN_IN_AT_PROVIDER  # the host to which the provider sends it back
    return await render(request, "sign_in", status, target=page, provider=provider, note=note, error=error)
