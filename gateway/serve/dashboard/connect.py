"""How to reach this team's tools from each host. A token appears only as the name of a variable."""

import json
from shlex import join
from typing import NamedTuple
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from gateway.serve.dashboard.visit import Visit

VARIABLE = "TOOLSIFT_TOKEN"


class Snippet(NamedTuple):
    title: str
    note: str
    text: str


async def show(request: Request) -> Response:
    visit = Visit(request)
    config, team = visit.gateway.config, visit.team.caller.team
    base = (config.settings.public_url or f"{request.url.scheme}://{request.url.netloc}").rstrip("/")
    if len(config.teams) > 1:
        base += f"/teams/{quote(team, safe='')}"
    needs_token = not request.state.gatekeeper.is_open
    snippets = _snippets(base, needs_token)
    return await visit.render("connect", base=base, snippets=snippets, variable=needs_token and VARIABLE)


def _snippets(base: str, needs_token: bool) -> list[Snippet]:
    search, full = f"{base}/mcp", f"{base}/mcp/full"

    def entry(section: str, variable: str, **settings: str) -> str:
        headers = {"headers": {"Authorization": f"Bearer ${{{variable}}}"}} if needs_token else {}
        return json.dumps({section: {"toolsift": settings | headers}}, indent=2)

    install = ["toolsift", "install", "claude-desktop", "--url", search, *["--token-env", VARIABLE] * needs_token]
    codex = f"[mcp_servers.toolsift]\nurl = {json.dumps(full)}" + f'\nbearer_token_env_var = "{VARIABLE}"' * needs_token
    curl = join(["curl", f"{base}/v1/anthropic/tools"]) + f' \\\n  -H "Authorization: Bearer ${VARIABLE}"' * needs_token
    return [
        Snippet("Claude Desktop", "Run this, then restart the app.", join(install)),
        Snippet("Your own agent", "The tools for a request to the Claude API.", curl),
        Snippet("Claude Code", "In .mcp.json.", entry("mcpServers", VARIABLE, type="http", url=full)),
        Snippet("VS Code", "In .vscode/mcp.json.", entry("servers", f"env:{VARIABLE}", type="http", url=search)),
        Snippet("Cursor", "In ~/.cursor/mcp.json.", entry("mcpServers", f"env:{VARIABLE}", url=search)),
        Snippet("Codex", "In ~/.codex/config.toml.", codex),
    ]
