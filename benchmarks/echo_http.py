"""A legacy streamable HTTP server with one tool, so cheap that a benchmark through it measures the gateway."""

import json
import sys

import uvicorn

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "echo", "version": "1"}}


def answer(message):
    match message["method"]:
        case "initialize":
            return {"result": HELLO}
        case "tools/list":
            return {"result": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}}
        case "tools/call":
            return {"result": {"content": [{"type": "text", "text": json.dumps(message["params"]["arguments"])}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


async def app(scope, receive, send):
    status, body = 405, b""
    if scope["method"] == "POST":
        message, status = json.loads((await receive())["body"]), 202
        if "id" in message:
            status, body = 200, json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer(message)}).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


uvicorn.run(app, port=int(sys.argv[1]), lifespan="off", log_level="error")
