"""FastMCP on stdio in front of one HTTP server, over a connection that stays open. Runs in the peers' environment."""

import asyncio
import sys

from fastmcp import Client, FastMCP
from fastmcp.server.providers.proxy import ProxyProvider
from fastmcp.server.transforms.search import BM25SearchTransform


async def main(url: str) -> None:
    async with Client(url) as client:
        peer = FastMCP("peer", transforms=[BM25SearchTransform()])
        peer.add_provider(ProxyProvider(lambda: client), namespace="r")
        await peer.run_stdio_async(show_banner=False, log_level="error")


asyncio.run(main(sys.argv[1]))
