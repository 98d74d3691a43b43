"""The calls that wait for a person, who approves or declines them here."""

from collections import Counter
from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from gateway.calls.approvals import VALID_SECONDS, Approvals, WaitingCall
from gateway.redaction import Redactor
from gateway.search.render import clip
from gateway.serve.dashboard.context import MAX_TEXT, PageContext
from gateway.serve.dashboard.forms import read_privileged_form, store_errors_as_503
from gateway.state import StoreError

CALLS_ON_A_PAGE = 20
NOT_PERMITTED = "To decide on a call, sign in as an approver or an operator. An agent's token is not enough."
GONE = "This call no longer waits. Someone else has decided on it, or it has expired."


async def show(request: Request) -> Response:
    context = PageContext(request)
    try:
        waiting = await waiting_in(context, context.viewer.teams)
    except StoreError as error:
        context.warn("The waiting calls cannot be read just now.", error)
        return await context.render("approvals", 503, calls=None)
    calls = context.page_of([call for call in waiting if call.caller.team == context.team], CALLS_ON_A_PAGE)
    return await context.render(
        "approvals",
        calls=calls,
        elsewhere=Counter(call.caller.team for call in waiting if call.caller.team != context.team),
        arguments_of=partial(_arguments_of, context.gateway.redactor),
        fits_on_page=_fits_on_page,
        minutes=VALID_SECONDS // 60,
    )


async def decide(request: Request) -> Response:
    context = PageContext(request)
    viewer = context.viewer
    form = await read_privileged_form(request, viewer.may_approve_calls, NOT_PERMITTED)
    approvals = Approvals(context.gateway.state.data)
    decision = form.get("decision")
    if decision not in ("approve", "decline"):
        raise HTTPException(400, "This form names no decision. Load the page again, and retry.")
    with store_errors_as_503():
        call = next((call for call in await approvals.waiting([context.team]) if call.id == form.get("id")), None)
        if call and decision == "approve":
            is_decided = await approvals.approve(call, viewer.signature)
        else:
            is_decided = call is not None and await approvals.drop(call)
    if not (call and is_decided):
        raise HTTPException(409, GONE)
    context.gateway.audit.observe(call.record_of(decision, viewer.signature))
    return RedirectResponse(f"approvals?done={decision}d", 303)


async def waiting_in(context: PageContext, teams: list[str]) -> list[WaitingCall]:
    """List the waiting calls that the viewer may see: all for who may decide on them, and else their own."""
    viewer = context.viewer
    approvals = Approvals(context.gateway.state.data)
    if viewer.sees_all_waiting_calls:
        return await approvals.waiting(teams)
    return [call for call in await approvals.waiting([context.team]) if call.caller.user == viewer.user]


def _arguments_of(redactor: Redactor, call: WaitingCall) -> str:
    """Write a call's arguments. Users' secrets stay, or an agent could hide an argument by saving it as one."""
    return clip(redactor.redact_config_secrets("\n".join(call.arguments)), MAX_TEXT)


def _fits_on_page(call: WaitingCall) -> bool:
    """Whether the page shows all of its arguments. Nobody is to approve what they could not read."""
    return sum(len(line) + 1 for line in call.arguments) < MAX_TEXT // 2
