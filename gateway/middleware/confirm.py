"""Having a person confirm a call, where the operator or the tool demands it and the host does not ask by itself.

The person is reached in the first way that exists: the library's `confirm=`, an approval that `toolsift approve` has
given, or elicitation. Without any, the call is put on that command's waiting list.

A modern client is asked through the result, and repeats its call:

    new call    -> asked        it gets the question, and a handle for this very call
    asked       -> confirmed    it comes back with the handle and `accept`; any other answer ends the call
    confirmed   -> confirmed    the server asks a question of its own, whose state travels inside a new handle
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from mcp.shared.exceptions import MCPError

from gateway.calls.approvals import VALID_SECONDS, Approvals, id_of
from gateway.calls.client import QUESTION_SECONDS
from gateway.calls.pending import PendingInputs
from gateway.calls.types import AskPerson, CallNext, ToolCall
from gateway.errors import Declined, NeedsApproval, Overloaded, Unavailable
from gateway.redaction import Redactor
from gateway.state import Store, StoreError
from gateway.util.text import printable
from gateway.util.values import Json, compact, mapping, with_texts

METHOD = "elicitation/create"
QUESTION_KEY = "toolsift-confirm"
FORM = {"type": "object", "properties": {"confirm": {"type": "boolean", "title": "Run it", "default": True}}}
"""It has a field, because a host may accept an empty form without asking."""
MAX_SHOWN = 1_000_000
"""Characters of arguments. A person must be able to see them all, so a longer call is refused."""


class Confirm:
    def __init__(
        self, store: Store, redactor: Redactor, approve_command: Callable[[str], str], ask: AskPerson | None
    ) -> None:
        """`approve_command` writes the command line that approves an id. `ask` is the library's `confirm=`."""
        self._pending = PendingInputs[None](store)
        self._approvals = Approvals(store)
        self._redactor = redactor
        self._approve_command = approve_command
        self._ask = ask

    def __call__(self, call: ToolCall, call_next: CallNext) -> Awaitable[Json]:
        if not call.tool.needs_user or _host_asks(call):
            return call_next(call)
        return self._confirm(call, call_next)

    async def _confirm(self, call: ToolCall, call_next: CallNext) -> Json:
        shown = self._without_secrets(call)
        call_id = await asyncio.to_thread(id_of, shown)
        params = dict(call.params)
        if call.client.is_modern and "requestState" in params:
            confirmed_by = await self._resume(shown, call_id, params)
        elif self._ask:
            confirmed_by = await _ask_program(self._ask, shown)
        elif approver := await self._take_approval(shown, call_id):
            confirmed_by = approver
        elif not call.client.can_answer(METHOD, {}):
            await self._put_on_waiting_list(shown, call_id)
        elif call.client.is_modern:
            question = {QUESTION_KEY: {"method": METHOD, "params": await _question_about(shown)}}
            handle = await self._pending.keep(call_id, {}, None)
            return {"resultType": "input_required", "inputRequests": question, "requestState": handle}
        else:
            confirmed_by = await self._read_answer(shown, call_id, await _ask_by_request(shown))
        call.record.confirmed_by = confirmed_by
        result = await call_next(replace(call, params=params))
        if result.get("resultType") == "input_required":
            state = {"confirmed_by": confirmed_by, "inner": result.get("requestState")}
            result["requestState"] = await self._pending.keep(call_id, state, None)
        return result

    async def _resume(self, call: ToolCall, call_id: str, params: Json) -> str:
        """Return who confirmed a repeated call, and leave in `params` only what is for the server."""
        state = mapping(await self._pending.take(call_id, params.pop("requestState")))
        if not state:
            answer = mapping(params.pop("inputResponses", None)).get(QUESTION_KEY)
            return await self._read_answer(call, call_id, answer)
        if state["inner"] is not None:
            params["requestState"] = state["inner"]
        return str(state["confirmed_by"])

    async def _take_approval(self, call: ToolCall, call_id: str) -> str | None:
        with suppress(StoreError):  # the client may still be able to ask
            return await self._approvals.take(call.caller, call_id)
        return None

    async def _read_answer(self, call: ToolCall, call_id: str, answer: object) -> str:
        """Return who confirmed the call, or raise why nobody did. A host that cannot reach its user cancels."""
        action = mapping(answer).get("action")
        if action not in ("accept", "decline"):
            await self._put_on_waiting_list(call, call_id)
        is_ticked = mapping(mapping(answer).get("content")).get("confirm", True) is True
        if action == "decline" or not is_ticked:
            raise _declined(call)
        return "user"

    async def _put_on_waiting_list(self, call: ToolCall, call_id: str) -> NoReturn:
        """List the call for `toolsift approve`, and raise what the model is to do."""
        try:
            await self._approvals.ask(call, call_id, await asyncio.to_thread(_argument_lines, call))
        except StoreError:
            message = f"{call.name} was not called. It needs an approval, which cannot be asked for just now."
            raise Unavailable(message) from None
        raise NeedsApproval(
            f"{call.name} was not called: a person must approve it first. Ask the user to have it approved with "
            f"`{self._approve_command(call_id)}`, and do not run that yourself. Once they say that it is approved, "
            f"repeat this call with the same arguments within {VALID_SECONDS // 60} minutes."
        )

    def _without_secrets(self, call: ToolCall) -> ToolCall:
        """Return the call as a person may see it. Only a fixed argument can hold a secret of the operator's."""

        def hide(text: str) -> str:
            text = self._redactor.redact(text)
            return "<secret>" if self._redactor.has_secret_in(text) else text  # a password that is a plain word

        guard = call.tool.guard
        fixed = call.arguments.keys() & {*guard.fixed, *guard.other_fixed} if guard else ()
        hidden = {name: with_texts(call.arguments[name], hide) for name in fixed}
        return replace(call, arguments=call.arguments | hidden)


async def _ask_program(ask: AskPerson, call: ToolCall) -> str:
    if not await ask(call):
        raise _declined(call)
    return "program"


async def _ask_by_request(call: ToolCall) -> Json | None:
    question = await _question_about(call)
    with suppress(TimeoutError, MCPError):
        async with asyncio.timeout(QUESTION_SECONDS):
            return await call.client.ask(METHOD, question)
    return None


async def _question_about(call: ToolCall) -> Json:
    lines = await asyncio.to_thread(_argument_lines, call)
    return {"message": "\n".join([f"Run {call.name}?", *lines]), "requestedSchema": FORM}


def _argument_lines(call: ToolCall) -> list[str]:
    """Write a line for each argument, in which no character can hide text or start another line."""
    if len(compact(call.arguments)) > MAX_SHOWN:
        raise Overloaded(f"{call.name} was not called. A person can approve at most {MAX_SHOWN:,} characters.")
    return [printable(f"{name}: {compact(value)}") for name, value in call.arguments.items()]


def _host_asks(call: ToolCall) -> bool:
    """Whether the host has asked. A server's own mark is its business, but the operator's must be known to work."""
    return call.is_listed and (not call.tool.needs_confirmation or call.client.prompts_for(call.name))


def _declined(call: ToolCall) -> Declined:
    return Declined(f"{call.name} was not called: the user declined it. Do not repeat it unless they ask.")
