"""Reads the dashboard's forms, and refuses those that another page sent."""

from collections.abc import Iterator
from contextlib import contextmanager
from secrets import compare_digest

from starlette.exceptions import HTTPException
from starlette.requests import Request

from gateway.serve.auth.forms import read_form
from gateway.state import StoreError
from gateway.util.values import digest

FORGED = "This form did not come from your own dashboard page, so nothing was done. Load the page again, and retry."
STORE_IS_DOWN = "The gateway cannot reach its store just now, so nothing was done. Try again shortly."


def form_key(session: str | None) -> str:
    """Return what a form must carry. No other page can read it, and it does not give the session away."""
    return digest(["form", session]) if session else ""


async def read_own_form(request: Request, session: str | None) -> dict[str, str]:
    """Read a form, and refuse it unless a page of the dashboard sent it. Its `Origin` has been checked."""
    form = await read_form(request)
    has_key = session is None or compare_digest(form.get("key", "").encode(), form_key(session).encode())
    if not has_key or request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise _forbidden(request, FORGED)
    return form


async def read_privileged_form(request: Request, is_permitted: bool, reason: str) -> dict[str, str]:
    """Read a form that only some viewers may send. Any other is refused with `reason`."""
    form = await read_own_form(request, request.state.viewer.session)
    if not is_permitted:
        raise _forbidden(request, reason)
    return form


@contextmanager
def store_errors_as_503() -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise HTTPException(503, STORE_IS_DOWN) from None


def _forbidden(request: Request, reason: str) -> HTTPException:
    """Record a forbidden request in the audit log, and return its error."""
    request.state.gateway.audit.note_unauthorized(request.scope["path"])
    return HTTPException(403, reason)
