"""The HTTP app: every request is checked and tied to a team here, then routed."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from gateway.core import Gateway, Team
from gateway.serve import dashboard
from gateway.serve.http import operations, rest, sign_in
from gateway.serve.http.asgi import headers_of
from gateway.serve.http.gatekeeper import Gatekeeper
from gateway.serve.http.mcp import McpRoutes
from gateway.serve.surfaces import FullSurface, SearchSurface, ServerSurface, Surface

TEAM_ROUTES = [*rest.ROUTES, *dashboard.ROUTES, *operations.ROUTES]
"""Their handlers find the caller's `Team` in `request.state.team`, and the `Gateway` in `request.state.gateway`."""


class App:
    def __init__(self, gateway: Gateway, host: str, mcp: McpRoutes) -> None:
        self._gateway, self._host, self._mcp = gateway, host, mcp
        self._gatekeeper = Gatekeeper(gateway.config, host)
        self._gatekeeper.check_start()
        self._open_paths = {route.path for route in operations.PROBES}
        self._others = Starlette(
            routes=[*operations.PROBES, *sign_in.ROUTES, *TEAM_ROUTES], exception_handlers={HTTPException: _refuse}
        )
        gateway.on_reload.append(self._reload)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["state"] = {"gateway": self._gateway}
        try:
            if scope["path"] in self._open_paths:
                await self._others(scope, receive, send)
            else:
                await self._for_team(scope, receive, send)
        except HTTPException as refusal:
            await (await _refuse(Request(scope), refusal))(scope, receive, send)
        except ClientDisconnect:
            pass

    async def _for_team(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path, named = headers_of(scope), scope["path"], None
        if path.startswith("/teams/"):
            named, slash, rest = path.removeprefix("/teams/").partition("/")
            scope["root_path"], path = f"/teams/{named}", slash + rest
        self._gatekeeper.check_address(headers.get("host", ""), headers.get("origin"))
        team = self._gateway.team(await self._gatekeeper.identify(headers.get("authorization"), named))
        if path.startswith("/mcp"):
            await self._mcp.handle(_surface_at(team, path.rstrip("/")), headers, scope, receive, send)
        else:
            scope["state"]["team"] = team
            await self._others(scope, receive, send)

    def _reload(self) -> None:
        self._gatekeeper = Gatekeeper(self._gateway.config, self._host)


def _surface_at(team: Team, path: str) -> Surface:
    if path == "/mcp":
        return SearchSurface(team)
    if path == "/mcp/full":
        return FullSurface(team)
    name = path.removeprefix("/mcp/servers/")
    if link := team.links.get(name) or next((link for link in team.links.values() if link.prefix == name), None):
        return ServerSurface(team, link.key)
    raise HTTPException(404, "There is nothing at this path. Use /mcp, /mcp/full or /mcp/servers/{server}.")


async def _refuse(request: Request, refusal: Exception) -> Response:
    """In a form that both JSON-RPC clients and people can read."""
    assert isinstance(refusal, HTTPException)
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": refusal.detail}}
    return JSONResponse(body, refusal.status_code, refusal.headers)
