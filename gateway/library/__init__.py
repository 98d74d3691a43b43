"""The Python library for agents, on a gateway in this process or on one that runs elsewhere."""

from gateway.adapters.options import BadRequest, UnknownSnapshot
from gateway.errors import ConfigError, ToolsiftError, Unavailable
from gateway.library.blocking import Toolsift
from gateway.library.client import AsyncToolsift
from gateway.library.kits import AsyncClaudeKit, AsyncOpenAIKit, ClaudeKit, OpenAIKit
from gateway.search import SearchError

__all__ = [
    "AsyncClaudeKit",
    "AsyncOpenAIKit",
    "AsyncToolsift",
    "BadRequest",
    "ClaudeKit",
    "ConfigError",
    "OpenAIKit",
    "SearchError",
    "Toolsift",
    "ToolsiftError",
    "Unavailable",
    "UnknownSnapshot",
]
