"""Definitions that differ from the accepted ones, as `toolsift review` lists them. An operator accepts them here."""

import asyncio
import time
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from gateway.calls.records import RequestRecord
from gateway.core.binding import ServerBinding
from gateway.identity import Caller
from gateway.review.review import Change
from gateway.serve.dashboard.context import MAX_TEXT, PageContext
from gateway.serve.dashboard.forms import read_privileged_form, store_errors_as_503
from gateway.sources.base import COLD_START_SECONDS
from gateway.state import StoreError

CHANGES_ON_A_PAGE = 20
MAX_LINES = 1000
FRESH_SECONDS = 2
"""A list that is younger is not read again."""
NOT_PERMITTED = "Only someone who is signed in as an operator can accept a definition, since it holds for every team."
GONE = "This change is no longer there. It was accepted, or the definition has changed again. Read it anew."


async def show(request: Request) -> Response:
    context = PageContext(request)
    await context.view.catalog()
    running = _running_servers(context)
    unread = []
    if not context.asked.keys() & {"page", "done"}:
        unread = await _read_idle_servers(context, running)
    try:
        changes, hidden = await changes_for(context)
    except StoreError as error:
        context.warn("The accepted definitions cannot be read just now.", error)
        return await context.render("changes", 503, changes=None)
    part = context.page_of(changes, CHANGES_ON_A_PAGE)
    diffs = await asyncio.to_thread(lambda: [change.diff[1:] for change in part.rows])  # without the hunk's header
    return await context.render(
        "changes",
        changes=part,
        diffs=diffs,
        hidden=hidden,
        unread=unread,
        running=running,
        max_lines=MAX_LINES,
        fits_on_page=_fits_on_page,
    )


async def accept(request: Request) -> Response:
    context = PageContext(request)
    viewer = context.viewer
    form = await read_privileged_form(request, viewer.may_accept_changes, NOT_PERMITTED)
    with store_errors_as_503():
        await context.view.catalog()
        changes, _ = await changes_for(context)
        change = next((change for change in changes if change.id == form.get("id")), None)
        if change is None:
            raise HTTPException(409, GONE)
        await context.gateway.review.approve([change])
    record = RequestRecord(Caller(context.team), "review", change.tool, server=change.server)
    record.confirmed_by = viewer.signature
    context.gateway.audit.observe(record)
    return RedirectResponse("changes?done=accepted", 303)


async def changes_for(context: PageContext) -> tuple[list[Change], int]:
    """Return the changes that the viewer may see, and how many more there are. Raises `StoreError`."""
    gateway = context.gateway
    of_team = gateway.view_for(Caller(context.team))
    await of_team.known_catalog()
    shared = list(of_team.bindings.values())
    changes = await gateway.review.changes(shared, for_operator=True, with_removed=len(gateway.config.teams) == 1)
    changes += await gateway.review.last_reviewed(shared)
    compared = {one.listing.digest for one in shared if not one.has_private_listing}
    others = [one for one in context.view.bindings.values() if one.listing.digest not in compared]
    own = await gateway.review.changes(others)
    shown = {change.id: change for change in changes if context.viewer.sees_everyone or not change.is_private}
    shown |= {change.id: change for change in own}
    return list(shown.values()), len({change.id for change in changes} - shown.keys())


def _running_servers(context: PageContext) -> list[str]:
    """List the team's servers that run for anyone. The gateway starts no second copy beside those."""
    bindings = [binding for view in context.gateway.views.values() for binding in view.bindings.values()]
    live = {binding.source.identity for binding in bindings if binding.is_running}
    return [key for key, binding in context.view.bindings.items() if binding.source.identity in live]


async def _read_idle_servers(context: PageContext, running: list[str]) -> list[ServerBinding]:
    """Have the lists of the servers that do not run read again, and return those for which that did not work."""
    fresh_since = time.time() - FRESH_SECONDS
    bindings = [*context.view.bindings.values(), *context.gateway.view_for(Caller(context.team)).bindings.values()]
    stale = {one.source.identity: one for one in bindings if one.listed_at < fresh_since and one.key not in running}
    with suppress(TimeoutError):
        async with asyncio.timeout(COLD_START_SECONDS):
            await asyncio.gather(*(binding.source.reread() for binding in stale.values()))
    await context.view.catalog()
    return list({one.key: one for one in stale.values() if one.listed_at < fresh_since}.values())


def _fits_on_page(diff: list[str]) -> bool:
    """Whether the page shows all of a diff. Nobody is to accept what they could not read."""
    return len(diff) <= MAX_LINES and all(len(line) < MAX_TEXT // 2 for line in diff)
