"""The `tools` and `call` commands."""

import os
import sys
from codecs import BOM_UTF8
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.cli.options import AsJson, ConfigFile, TeamName
from gateway.cli.output import echo, echo_error, print_json, print_table
from gateway.cli.running import started, with_team
from gateway.util.text import counted

if TYPE_CHECKING:
    from gateway.catalog import Tool
    from gateway.core import CallerView


def tools(
    config: ConfigFile = None,
    team: TeamName = None,
    server: Annotated[str | None, typer.Option(metavar="KEY", help="Only this server's tools.")] = None,
    as_json: AsJson = False,
) -> None:
    """List a team's tools. Exits with 1 if a server is unavailable."""

    async def work(_: object, view: "CallerView") -> bool:
        from gateway.search import SearchRequest
        from gateway.search.render import whole_entry

        catalog = await started(view)
        listed = (SearchRequest(server=server).server_in(catalog) or catalog).tools.values()
        if as_json:
            print_json([whole_entry(tool) | {"defer_loading": tool.deferred} for tool in listed])
        else:
            print_table(("Tool", "", "Description"), ((tool.name, _marks(tool), tool.description) for tool in listed))
            echo_error(counted(len(listed), "tool"), "dim")
        return not view.unavailable

    raise typer.Exit(0 if with_team(config, team, work) else 1)


def call(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The tool's namespaced name, or run_script.")],
    arguments: Annotated[str, typer.Argument(metavar="JSON", help="Its arguments; - reads them from stdin.")] = "{}",
    config: ConfigFile = None,
    team: TeamName = None,
    as_json: AsJson = False,
) -> None:
    """Call a tool and print its result. Exits with 1 if the call fails."""
    parsed = _parse(sys.stdin.buffer.read() if arguments == "-" else os.fsencode(arguments))

    async def work(_: object, view: "CallerView") -> dict[str, Any]:
        from gateway.core import CallRequest
        from gateway.errors import NotFound
        from gateway.metatools.registry import RUN_SCRIPT
        from gateway.results.failures import result_of

        if name == RUN_SCRIPT.name:
            return await result_of(RUN_SCRIPT.call(view, CallRequest(name, parsed)))

        async def call_or_suggest() -> dict[str, Any]:
            with suppress(NotFound):
                return await view.call(CallRequest(name, parsed))
            await started(view)  # a wrong name is compared with the tools of all servers
            raise await view.unknown_tool(CallRequest(name, parsed))

        return await result_of(call_or_suggest())

    result = with_team(config, team, work)
    if as_json:
        print_json(result)
    elif result.get("isError"):
        echo_error(_readable(result))
    else:
        echo(_readable(result))
    raise typer.Exit(1 if result.get("isError") else 0)


def _marks(tool: "Tool") -> str:
    marks = []
    if tool.read_only:
        marks.append("read-only")
    if not tool.deferred:
        marks.append("pinned")
    return ", ".join(marks)


def _parse(text: bytes) -> dict[str, Any]:
    from gateway.util.values import parse

    try:
        if isinstance(arguments := parse(text.removeprefix(BOM_UTF8)), dict):
            return arguments
        fault = "it is not an object"
    except (ValueError, RecursionError) as error:
        fault = str(error)
    raise typer.BadParameter(f"""{fault}. Write the arguments as in '{{"path": "notes.txt"}}'.""", param_hint="JSON")


def _readable(result: dict[str, Any]) -> str:
    from gateway.jsonrpc.masking import dumps
    from gateway.util.content import blocks_of, text_of

    def words(block: Any) -> str:
        if (text := text_of(block)) is not None:
            return text
        match block:
            case {"type": kind, "data": str()} | {"type": kind, "resource": {"blob": str()}}:
                return f"[{kind}: use --json to get its data]"
            case _:
                return dumps(block, ensure_ascii=False)

    if blocks := blocks_of(result):
        return "\n".join(map(words, blocks))
    return dumps(result.get("structuredContent", {}), indent=2, ensure_ascii=False)
