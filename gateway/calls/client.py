"""The client on whose behalf a request goes to a server."""

import re
from collections.abc import Awaitable, Callable, Container
from typing import Any

from msgspec import Struct, field

from gateway.catalog import widgets
from gateway.identity import Caller
from gateway.util.values import Json, mapping

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
CAPABILITY_FOR = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}
QUESTION_SECONDS = 600
"""How long a person may take to answer a server's question."""
MAX_QUESTIONS = 100
"""How many questions one call may have open."""


async def nobody(method: str, params: Json) -> Json:
    """Refuse a question, for a client that cannot be asked."""
    from mcp.shared.exceptions import NoBackChannelError  # the SDK is slow to import, and a REST client needs none

    raise NoBackChannelError(method)


class Client(Struct, eq=False):
    """How to reach the sender of a request with progress, log lines and questions.

    The default is a client that hears nothing and can be asked nothing, such as the library.
    """

    id: object = field(default_factory=object)
    """Equal for all requests that are known to come from one client."""
    is_modern: bool = False
    capabilities: Json = {}
    log_level: str | None = None
    """With None, a modern client gets no log lines, and a legacy client gets all."""
    progress_token: Any = None
    send: Callable[[Json], None] = lambda message: None
    """Sends a notification to the client."""
    ask: Callable[[str, Json], Awaitable[Json]] = nobody
    """Sends a request to a legacy client. A modern one is asked through the result."""
    session: "Client | None" = None
    """The way to reach a legacy client between its calls."""
    info: Any = None
    """Its `clientInfo`."""
    marks_shown: Container[str] = ()
    """The tools that were listed to it with the mark `anthropic/requiresUserInteraction`."""

    @property
    def is_one_window(self) -> bool:
        """Whether all requests with this `id` come from one place. A user's stateless requests may come from many."""
        return not isinstance(self.id, Caller)

    @property
    def shows_widgets(self) -> bool:
        """Whether it declares MCP Apps, and so keeps a widget's own tools from its model."""
        return widgets.EXTENSION in mapping(self.capabilities.get("extensions"))

    @property
    def obeys_ask_mark(self) -> bool:
        """Whether it is a host that asks its user before each call of a tool that has that mark."""
        match self.info:
            case {"name": "claude-code", "version": str(version)}:
                return tuple(map(int, re.findall(r"\d{1,9}", version)[:3])) >= (2, 1, 199)
        return False

    def prompts_for(self, tool: str) -> bool:
        return tool in self.marks_shown and self.obeys_ask_mark

    def can_answer(self, method: str, params: Json) -> bool:
        """Whether the client has declared the capability that this question needs."""
        declared = self.capabilities.get(CAPABILITY_FOR.get(method, ""))
        if not isinstance(declared, dict):
            return False
        if method == "elicitation/create":
            modes = declared.keys() & {"form", "url"} or {"form"}
            return str(params.get("mode") or "form") in modes
        return "tools" in declared or not params.get("tools")

    def wants_log(self, level: Any) -> bool:
        if self.log_level not in LOG_LEVELS:
            return not self.is_modern
        return level not in LOG_LEVELS[: LOG_LEVELS.index(self.log_level)]
