"""A small server on the official SDK: `http_server.py PORT streamable|legacy|sse`."""

import os
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import Response

port, kind = int(sys.argv[1]), sys.argv[2]
server = MCPServer("remote")


@server.tool()
def whoami(context: Context) -> dict:
    """Tell the process id and the request's headers."""
    return {"pid": os.getpid(), "headers": dict(context.request_context.request.headers)}


@server.tool()
def big(size: int) -> str:
    """Answer with much text."""
    return "x" * size


@server.tool()
def crash() -> str:
    """Exit at once."""
    os._exit(1)


inner = server.sse_app() if kind == "sse" else server.streamable_http_app()


async def app(scope, receive, send):
    headers = dict(scope.get("headers", ()))
    if headers.get(b"authorization") == b"Bearer wrong":
        return await Response(status_code=401)(scope, receive, send)
    if kind == "legacy" and headers.get(b"mcp-protocol-version") == b"2026-07-28":
        return await Response(status_code=400)(scope, receive, send)
    return await inner(scope, receive, send)


uvicorn.run(app, port=port, log_level="critical")
