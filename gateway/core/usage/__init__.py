"""What models searched for and called."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.core import Gateway


@asynccontextmanager
async def record_usage(gateway: "Gateway") -> AsyncIterator[None]:
    yield
