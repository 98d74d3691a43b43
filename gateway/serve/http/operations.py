"""Probes and metrics."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route


async def _alive(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


PROBES = [Route("/healthz", _alive), Route("/readyz", _alive)]
"""These need no credentials, and take any `Host`: a probe comes by whatever address the process has."""

ROUTES: list[Route] = []
