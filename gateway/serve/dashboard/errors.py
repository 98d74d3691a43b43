"""What a browser is shown in place of an HTTP error."""

from urllib.parse import quote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from gateway import urls
from gateway.serve.auth.result import TeamRequired
from gateway.serve.auth.sessions import session_of
from gateway.serve.dashboard.context import path_to_root, render

TITLES = {
    403: "That is not allowed",
    404: "There is no such page",
    405: "There is no such page",
    409: "That has changed",
    421: "This address is not set up",
    429: "Too many requests",
    503: "Not available just now",
}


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
