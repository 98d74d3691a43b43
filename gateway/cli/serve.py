"""`serve` and `connect`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import ConfigFile, TeamName
from gateway.cli.running import gateway_of, load, run

if TYPE_CHECKING:
    from gateway.config import Config


def serve(
    config: ConfigFile = None,
    team: TeamName = None,
    full: Annotated[
        bool, typer.Option("--full", help="On stdio, list every tool instead of the search tools.")
    ] = False,
    http: Annotated[bool, typer.Option("--http", help="Serve every team over HTTP instead of one on stdio.")] = False,
    host: Annotated[str | None, typer.Option(metavar="H", help="The address to listen on. Default: 127.0.0.1.")] = None,
    port: Annotated[
        int | None, typer.Option(metavar="P", min=0, max=65535, help="The port to listen on. Default: 8765.")
    ] = None,
) -> None:
    """Serve MCP on standard input and output, or over HTTP."""
    if http and (full or team):
        raise typer.BadParameter(
            "over HTTP the path chooses: /mcp/full, /teams/{team}/mcp.", param_hint="--full, --team"
        )
    if not http and (host or port is not None):
        raise typer.BadParameter("add --http.", param_hint="--host, --port")
    loaded = load(config)
    team_name = None if http else loaded.team_named(team)

    def adapt(config: "Config") -> "Config":
        from gateway.hosts import stdio

        return config.for_http() if team_name is None else stdio.adapt(config, team_name, full)

    async def work() -> None:
        from gateway.core.reloading import follow_config
        from gateway.identity import Caller

        async with gateway_of(adapt(loaded)) as gateway:
            gateway.tasks.start(follow_config(gateway, loaded, adapt))
            if team_name is None:
                from gateway.serve.http.server import serve_http

                settings = loaded.settings.http
                await serve_http(gateway, host or settings.host, settings.port if port is None else port)
            else:
                from gateway.serve.mcp.stdio import serve_stdio
                from gateway.serve.mcp.surfaces import FullSurface, SearchSurface

                await serve_stdio((FullSurface if full else SearchSurface)(gateway.view_for(Caller(team_name))))

    run(work, until_signal=True)


def connect(
    url: Annotated[str, typer.Argument(metavar="URL", help="A running gateway's address, or one of its MCP paths.")],
    token_env: Annotated[
        str | None, typer.Option(metavar="VAR", help="The variable that holds your bearer token.")
    ] = None,
    team: TeamName = None,
    config: Annotated[Path | None, typer.Option("-c", "--config", hidden=True)] = None,
) -> None:
    """Relay stdio to a gateway that runs elsewhere."""
    from gateway.identity import Caller
    from gateway.urls import Address, token_in

    address = Address.parse(url, team)
    if token_env is not None:
        token_in(token_env)
    # The far gateway is this one's only server, so reconnecting and both protocol eras come with it.
    far = address.base.split("/")[2]
    server = {
        "url": address.mcp(),
        "type": "http",
        "headers": {"Authorization": f"Bearer ${{{token_env}}}"} if token_env else {},
        "roots": True,
        "timeout_seconds": 24 * 3600,
    }
    off = {"enabled": False}
    content = {"servers": {far: server}, "search": {"ranker": "bm25"}, "audit": off, "usage": off, "activity": off}

    async def work() -> None:
        from gateway.serve.mcp.stdio import serve_stdio
        from gateway.serve.mcp.surfaces import ServerSurface

        async with gateway_of(loaded) as gateway:
            await serve_stdio(ServerSurface(gateway.view_for(Caller("default")), far))

    with TemporaryDirectory(prefix="toolsift-") as folder:
        loaded = load(Path(folder, "connect"), {**content, "state_dir": folder})
        run(work, until_signal=True)
