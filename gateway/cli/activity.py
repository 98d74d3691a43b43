"""The command `activity`. Imports are deferred, so that other commands start fast."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import AsJson, ConfigFile
from gateway.cli.output import echo, echo_error, print_json, print_table
from gateway.cli.running import load, with_data

if TYPE_CHECKING:
    from gateway.activity.calls import Call, Query
    from gateway.config import Config

ROWS = 100
JSON_ROWS = 10_000
TIMES = "30m, 2h, 7d, today, yesterday, or a date and time in UTC"


def activity(
    call_id: Annotated[str | None, typer.Argument(metavar="ID", help="Show this one call in full.")] = None,
    team: Annotated[str | None, typer.Option("--team", metavar="NAME", help="Default: every team.")] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="A user's name, or a glob.")] = None,
    tool: Annotated[str | None, typer.Option(metavar="NAME", help="A tool's namespaced name, or a glob.")] = None,
    server: Annotated[str | None, typer.Option(metavar="KEY", help="A server's key, or a glob.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help=f"{TIMES}.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="As --since.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only calls that failed or were refused.")] = False,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help=f"Default: {ROWS}, or {JSON_ROWS:,} with --json.")
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """See who called what, and why a call failed. The latest calls come first."""
    from gateway.activity.calls import Query, parse_time

    loaded = load(config)
    teams = loaded.teams_named(team)
    limit = limit or (JSON_ROWS if as_json else ROWS)
    query = Query(
        teams,
        user=user,
        tool=tool,
        server=server,
        only_failed=failed,
        id=call_id and call_id.strip().lower(),
        since=parse_time(since) if since else 0,
        before=(parse_time(until) if until else math.inf, ""),
    )
    calls = _find(loaded, query, limit + 1)
    settings = loaded.settings.activity
    if not settings.enabled:
        echo_error("Nothing new is recorded, because `activity.enabled` is false.", "yellow")
    if call_id and not calls:
        echo_error(f"No call has the id {call_id[:60]}. Calls are kept for {settings.keep_days} days.")
        raise typer.Exit(1)
    if as_json:
        print_json([_as_json(call) for call in calls[:limit]])
    elif call_id:
        _print_one(calls[0], calls[1:limit])
    elif calls:
        _print_list(calls[:limit])
    else:
        echo("No recorded call fits.")
    if len(calls) > limit:
        echo_error(f"These are the latest {limit:,}. For more, narrow the search or raise --limit.", "dim")


def _find(config: "Config", query: "Query", limit: int) -> list["Call"]:
    from gateway.activity.log import ActivityLog

    find = ActivityLog.find_by_id if query.id else ActivityLog.find
    return with_data(config, lambda data: find(ActivityLog(data, lambda: config.settings.activity), query, limit))


def _as_json(call: "Call") -> dict[str, object]:
    return {
        "id": call.id,
        "time": call.time.isoformat().replace("+00:00", "Z"),
        "team": call.team,
        "user": call.user or None,
        "method": call.method,
        "tool": call.tool,
        "server": call.server,
        "outcome": call.outcome,
        "duration_ms": call.microseconds / 1000,
        "script": call.script,
        "confirmed_by": call.confirmed_by,
        "guard": call.guard,
        "message": call.message,
    }


def _print_one(call: "Call", made: list["Call"]) -> None:
    for name, value in _as_json(call).items():
        if value is not None:
            echo(f"{name:<14}" + str(value).replace("\n", "\n" + " " * 14))
    if made:
        echo("\nIts calls:")
        _print_list(made[::-1])


def _print_list(calls: list["Call"]) -> None:
    from gateway.activity.calls import under_scripts

    rows = []
    for call, made in under_scripts(calls):
        rows.append(_row(call, call.tool[:60]))
        rows += [_row(inner, f"↳ {inner.tool[:58]}") for inner in made]
    print_table(("Id", "Time (UTC)", "Team", "User", "Tool", "Outcome", "Message"), rows)


def _row(call: "Call", tool: str) -> tuple[str, ...]:
    outcome = f"{call.outcome} ({call.guard})" if call.guard else call.outcome
    return call.id, f"{call.time:%Y-%m-%d %H:%M:%S}", call.team, call.user or "-", tool, outcome, call.message or ""
