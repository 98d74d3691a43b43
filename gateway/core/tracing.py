"""OpenTelemetry spans around requests to servers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.core import Gateway


@asynccontextmanager
async def trace_requests(gateway: "Gateway") -> AsyncIterator[None]:
    yield
