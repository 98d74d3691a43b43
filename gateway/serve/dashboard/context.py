"""What every page needs of a request. Jinja is imported when the first page is rendered."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from starlette.requests import Request
from starlette.responses import HTMLResponse

from gateway.core import CallerView, Gateway
from gateway.serve.dashboard.forms import form_key
from gateway.serve.dashboard.viewer import Viewer
from gateway.state import StoreError
from gateway.usage.counts import Usage
from gateway.usage.storage import read_usage

T = TypeVar("T")
MAX_TEXT = 100_000
"""A page cuts a longer text."""


@dataclass(frozen=True)
class Page(Generic[T]):
    """A part of a long list."""

    rows: Sequence[T]
    number: int
    last: int
    total: int


class PageContext:
    def __init__(self, request: Request) -> None:
        self.gateway: Gateway = request.state.gateway
        self.view: CallerView = request.state.view
        self.viewer: Viewer = request.state.viewer
        self.team = self.view.caller.team
        self._request = request
        self.asked = request.query_params
        self.notices: list[str] = []
        if error := self.gateway.reload_error:
            self.warn("An edit to the config is broken, so the config before it stays in use.", error)

    def warn(self, notice: str, details: object) -> None:
        """Add a notice to the page. With several teams, only an operator is shown its details."""
        config = self.gateway.config
        is_alone = len(config.teams) == 1 and not config.team_folder  # a second team's first file may be the broken one
        is_told = is_alone or self.viewer.role == "operator"
        self.notices.append(f"{notice} {details if is_told else 'The operator finds the cause in the log.'}")

    async def usage(self, days: int) -> Usage:
        settings = self.gateway.config.settings.usage
        try:
            return await read_usage(self.gateway.state.data, self.team, min(days, settings.keep_days))
        except StoreError as error:
            self.warn("Recorded use cannot be read just now.", error)
            return Usage()

    def page_of(self, rows: Sequence[T], size: int) -> Page[T]:
        asked = self.asked.get("page", "")[:9]
        last = max(math.ceil(len(rows) / size), 1)
        number = min(max(int(asked), 1), last) if asked.isdecimal() else 1
        return Page(rows[(number - 1) * size : number * size], number, last, len(rows))

    async def render(self, page: str, status: int = 200, /, **values: object) -> HTMLResponse:
        values |= {
            "team": self.team,
            "notices": self.notices,
            "is_recording": self.gateway.config.settings.usage.enabled,
        }
        return await render(self._request, page, status, **values)


async def render(request: Request, page: str, status: int = 200, /, **values: object) -> HTMLResponse:
    """Render a page, which need not be any team's."""
    viewer: Viewer | None = getattr(request.state, "viewer", None)
    common = {
        "team": None,
        "viewer": viewer,
        "form_key": form_key(viewer.session if viewer else None),
        "root": path_to_root(request),
        "asked": dict(request.query_params),
        "redact": request.state.gateway.redactor.redact,
        "max_text": MAX_TEXT,
    }

    def work() -> HTMLResponse:
        from gateway.serve.dashboard.rendering import HEADERS, html_of

        return HTMLResponse(html_of(page, common | values), status, HEADERS)

    return await asyncio.to_thread(work)


def path_to_root(request: Request) -> str:
    """Return the relative link from a request's path to the gateway's base."""
    depth: int = request.scope["raw_path"].count(b"/") - 1
    return "../" * depth or "./"
