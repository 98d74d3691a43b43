"""What the gateway's own tools have in common."""

from abc import ABC, abstractmethod

from msgspec import Struct

from gateway.calls.records import RequestRecord, with_id_if_failed
from gateway.calls.types import CallRequest
from gateway.core import CallerView
from gateway.middleware.limits import LimitedRequest
from gateway.util.values import Json


class MetaCall(Struct):
    """A call of one of the gateway's own tools. It has passed the team's limits, and will be audited."""

    view: CallerView
    request: CallRequest
    record: RequestRecord


class MetaTool(ABC):
    name: str
    """It must be in `catalog.names.RESERVED`, so that no server's tool gets it."""
    method = "tools/call"
    """What its requests are called in the audit log and the metrics."""
    is_text_complete = False
    """Whether the text of its results says all that their structured content does."""

    @abstractmethod
    def definition(self, overview: str) -> Json:
        """Describe the tool to a model. `overview` says what the team's servers are for."""

    @abstractmethod
    async def run(self, call: MetaCall) -> Json:
        """Do the work, and return an MCP result. Raises `CallError` with what the model should know."""

    def obstacle(self, view: CallerView) -> str | None:
        """Say why the tool is not offered to this caller."""
        return None

    async def call(self, view: CallerView, request: CallRequest) -> Json:
        """Run the tool under the team's limits, with a record for audit, metrics and usage."""
        async with self.open(view, request) as record:
            result = await self.run(MetaCall(view, request, record))
        return with_id_if_failed(result, record)

    def open(self, view: CallerView, request: CallRequest) -> LimitedRequest:
        return view.request(self.method, self.subject(request), request.arguments, request.client.id, request.script)

    def subject(self, request: CallRequest) -> str:
        """Return the name under which a request is recorded."""
        return self.name
