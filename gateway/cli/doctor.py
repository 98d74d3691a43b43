"""The `doctor` and `schema` commands."""

import sys
from collections import Counter
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import AsJson, ConfigFile
from gateway.cli.output import console, echo, print_json, print_table
from gateway.cli.running import NO_SERVERS, gateway_of, load, run
from gateway.util.text import counted, last_lines

if TYPE_CHECKING:
    from gateway.cli.diagnosis import Checkup
    from gateway.sandbox import Report


STYLES = {"error": "red", "warning": "yellow", "note": None}
NAMES_SHOWN = 8


def doctor(
    config: ConfigFile = None,
    team: Annotated[str | None, typer.Option(metavar="NAME", help="Check only this team's servers.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 for warnings too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start every server and say what is wrong. Exits with 1 if there is an error."""
    from msgspec import to_builtins
    from rich.text import Text

    from gateway.cli.diagnosis import examine, fault_in_state

    loaded = load(config).for_http()
    teams = loaded.teams_named(team or None)

    async def work() -> tuple["Report", str | None, list["Checkup"]]:
        async with gateway_of(loaded, "error") as gateway:
            confinement = gateway.sandbox.report()
            with console(stderr=True).status("") as status:

                def show_progress(awaited: list[str]) -> None:
                    status.update(Text(f"Waiting for {', '.join(awaited[:6])}"))

                return confinement, await fault_in_state(gateway), await examine(gateway, teams, show_progress)

    confinement, state_error, checkups = run(work)
    levels = Counter(finding.level for checkup in checkups for finding in checkup.findings)
    levels["warning"] += len(confinement.warnings)
    if state_error:
        levels["error"] += 1
    if not loaded.settings.servers:
        levels["warning"] += 1
    is_ok = not (levels["error"] or (strict and levels["warning"]))
    unchecked = [key for key in loaded.settings.servers if key not in {checkup.server for checkup in checkups}]
    if as_json:
        whole = {
            "ok": is_ok,
            "config": str(loaded.path),
            "state_error": state_error,
            "confinement": to_builtins(confinement),
        }
        print_json(whole | {"servers": to_builtins(checkups), "unchecked": unchecked})
    else:
        echo(f"{loaded.path} is valid.")
        if not loaded.settings.servers:
            echo(f"warning: {NO_SERVERS}", STYLES["warning"])
        if state_error:
            echo(f"error: {state_error}", STYLES["error"])
        if confinement.summary:
            echo(confinement.summary)
        for warning in confinement.warnings:
            echo(f"warning: {warning}", STYLES["warning"])
        for name in teams:
            _show_team(name if loaded.settings.teams else None, [one for one in checkups if one.team == name])
        if unchecked:
            echo(f"\nNot started, being disabled or in no team that was checked: {', '.join(unchecked)}")
        counts = ", ".join(counted(levels[level], level) for level in ("error", "warning"))
        echo(f"\n{counts}.", "green" if is_ok else "red")
    raise typer.Exit(0 if is_ok else 1)


def _show_team(name: str | None, checkups: list["Checkup"]) -> None:
    from gateway.config.hosts import known_hosts

    echo(f"\nTeam {name}" if name else "", "bold")
    rows = [
        (one.server, f"{one.start_seconds:.2f} s", _protocol_of(one), one.tools, f"{one.tokens:,}")
        if one.started
        else (one.server, "FAILED", "", "", "")
        for one in checkups
    ]
    print_table(("Server", "Start", "Protocol", "Tools", "Tokens"), rows)
    tools = sum(one.tools for one in checkups)
    tokens = sum(one.tokens for one in checkups)
    echo(
        f"{counted(tools, 'tool')}, about {tokens:,} tokens if all were listed (at four bytes a token).",
        "dim",
    )
    for host in known_hosts().values():
        if host.max_tools and tools > host.max_tools:
            echo(f"{host.title} takes at most {host.max_tools:,} tools. Install there with --surface search.")
    for checkup in checkups:
        if checkup.findings:
            echo(f"\n{checkup.server}", "bold")
        for finding in checkup.findings:
            names = ", ".join(finding.tools[:NAMES_SHOWN])
            if len(finding.tools) > NAMES_SHOWN:
                names += f" and {len(finding.tools) - NAMES_SHOWN} more"
            echo(f"  {finding.level}: {': '.join(filter(None, (finding.message, names)))}", STYLES[finding.level])
        if checkup.output:
            echo(indent(last_lines(checkup.output, 15), "    | "), "dim")


def _protocol_of(checkup: "Checkup") -> str | None:
    return f"{checkup.protocol} ({checkup.era})" if checkup.era else checkup.protocol


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from gateway.config.json_schema import json_schema

    sys.stdout.write(json_schema())
