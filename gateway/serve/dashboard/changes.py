"""Definitions that differ from the accepted ones."""

from starlette.requests import Request
from starlette.responses import Response

from gateway.serve.dashboard.visit import Visit
from gateway.state import StoreError

CHANGES_ON_A_PAGE = 20


async def show(request: Request) -> Response:
    visit = Visit(request)
    await visit.team.catalog()
    try:
        changes = visit.page_of(await visit.gateway.approvals.changes(visit.team), CHANGES_ON_A_PAGE)
    except StoreError as error:
        visit.warn("The accepted definitions cannot be read just now.", error)
        return await visit.render("changes", 503, changes=None)
    return await visit.render("changes", changes=changes)
