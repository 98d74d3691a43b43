"""One key of the library's `tools=`. It is no part of the config file, but has a server's words for policy."""

from collections.abc import Callable
from typing import Any

from gateway.config.models.base import Seconds
from gateway.config.models.policy import Rules
from gateway.config.models.servers import ServerConfig


class FunctionsConfig(Rules):
    """A program's functions, which act as one server."""

    functions: dict[str, Callable[..., Any]] | list[Callable[..., Any]]
    """A dict gives them other names than their own."""
    description: str = ""
    """What they are for. The model reads this to know when to search."""
    timeout_seconds: Seconds = 120
    """How long a call may take."""
    threads: bool = True
    """False runs plain functions one at a time in the thread that called the library, as a SQLite connection needs."""

    @property
    def server(self) -> ServerConfig:
        """The functions as a server. They are the program's own code, so a change is never held for review."""
        return ServerConfig.model_construct(
            description=self.description, default_config=self.default_config, configs=self.configs, on_change="allow"
        )
