"""The record of a request, from which the activity, the audit log, the metrics and the usage counts are made."""

import asyncio
from collections.abc import Callable
from random import Random
from typing import Any

from mcp.shared.exceptions import MCPError
from msgspec import Struct

from gateway.errors import CallError
from gateway.identity import Caller
from gateway.search import SearchResult
from gateway.util.content import blocks_of, text_of, with_notice
from gateway.util.values import Json, compact

MAX_FAILURE = 8000
"""How much of a failure's message a record holds."""
_ids = Random()
"""An id opens nothing, so it need not be costly to guess. A program may have seeded the shared generator."""


class RequestRecord(Struct):
    """One request of a caller, finished or refused."""

    caller: Caller
    method: str
    """`tools/call`, `search`, `prompts/get`, `resources/read`, ..."""
    name: str
    """What was asked for, in the caller's own words."""
    arguments: Any = None
    client_id: object = None
    """Equal for requests that are known to come from one client."""
    server: str | None = None
    """Set once the request is known to be for something that the caller may use."""
    found: SearchResult | None = None
    outcome: str = "ok"
    """`ok`, `error`, `input_required`, `cancelled`, `crashed`, or the `outcome` of a `CallError`."""
    seconds: float = 0
    confirmed_by: str | None = None
    """Who confirmed the call: `user`, `program`, or `operator:` and an account's name."""
    script: str | None = None
    """The id of the script that this request is, or that made it."""
    result: Json | None = None
    """What a server's tool returned, if it succeeded."""
    id: str | None = None
    """Set as it ends, if it is kept in the activity."""
    failure: str | None = None
    """The beginning of the failure's message. It may hold secrets."""
    guard: str | None = None
    """The check that refused it. For an unknown tool, only the operator may learn this."""
    named_server: str | None = None
    """The server that had to be started before `server` could be set."""

    def note_error(self, error: BaseException) -> None:
        if isinstance(error, CallError):
            self.outcome = error.outcome
            self.failure = str(error)[:MAX_FAILURE]
        elif isinstance(error, MCPError):
            self.outcome = "error"
            self.failure = (f"{error.message} {compact(error.data)}" if error.data else error.message)[:MAX_FAILURE]
        elif isinstance(error, asyncio.CancelledError):
            self.outcome = "cancelled"
        else:
            self.outcome = "crashed"
            self.failure = f"The gateway met a {type(error).__name__}. Its log has the details."

    def note_failed_result(self, result: Json) -> None:
        self.outcome = "error"
        texts = [text[:MAX_FAILURE] for text in map(text_of, blocks_of(result)[:10]) if text]
        if not texts and "structuredContent" in result:
            texts = [compact(result["structuredContent"])]
        self.failure = "\n".join(texts)[:MAX_FAILURE]


def new_id() -> str:
    return _ids.getrandbits(48).to_bytes(6).hex()


def mark_with_id(error: BaseException, call_id: str | None) -> None:
    """Have an error carry its call's id to where it is shown. The SDK's errors have no attribute for that."""
    vars(error)["call_id"] = call_id


def id_notice(error: BaseException) -> str | None:
    """Return the words that tell a caller which call an error belongs to."""
    call_id = vars(error).get("call_id")
    return _notice_of(call_id) if call_id else None


def with_id_if_failed(result: Json, record: RequestRecord) -> Json:
    return with_notice(result, _notice_of(record.id)) if record.id and result.get("isError") else result


def _notice_of(call_id: str) -> str:
    return f"call id {call_id}"


Observer = Callable[[RequestRecord], None]
"""Is given the record of each request that ends. It runs on the call path, so it leaves slow work to a task."""
