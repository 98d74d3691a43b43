"""The command `review`. Imports are deferred, so that other commands start fast."""

from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import AsJson, ConfigFile, TeamName
from gateway.cli.output import echo, echo_error, print_json
from gateway.cli.running import gateway_of, load, run

if TYPE_CHECKING:
    from gateway.core import Gateway
    from gateway.review.review import Change


def review(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="Only these servers, tools or change ids.")
    ] = None,
    approve: Annotated[bool, typer.Option("--approve", help="Accept the changes that are shown.")] = False,
    config: ConfigFile = None,
    team: TeamName = None,
    as_json: AsJson = False,
) -> None:
    """Show how tools' definitions have changed, and approve them. Exits with 1 while any is held back."""
    loaded = load(config)
    teams = loaded.teams_named(team)

    async def work() -> list["Change"]:
        async with gateway_of(loaded, "error") as gateway:
            changes = await _changes(gateway, teams)
            known_as = [_names_of(change, gateway) for change in changes]
            # An id goes stale when the definition changes again after it was read.
            if unknown := [name for name in names or () if not any(name in some for some in known_as)]:
                outcome = ", so nothing was approved" if approve else ""
                echo_error(f"No change matches {' or '.join(unknown)}{outcome}. Run `toolsift review` to see them all.")
                raise typer.Exit(1)
            chosen = [change for change, some in zip(changes, known_as, strict=True) if not names or some & set(names)]
            if approve:
                await gateway.review.approve(chosen)
            return chosen

    changes = run(work)
    if as_json:
        fields = ("id", "server", "tool", "kind", "diff")
        print_json([{name: getattr(c, name) for name in fields} | {"held": c.is_held and not approve} for c in changes])
    else:
        _show(changes, approve)
    raise typer.Exit(1 if not approve and any(change.is_held for change in changes) else 0)


async def _changes(gateway: "Gateway", names: list[str]) -> list["Change"]:
    from gateway.core.startup import read_afresh
    from gateway.identity import Caller

    views = [gateway.view_for(Caller(name)) for name in names]
    for server, reason in (await read_afresh(views)).items():
        echo_error(f"{server} is unavailable, so only its last known list is compared: {reason}", "yellow")
    # With several teams, a tool that one is not shown may still be there for another.
    with_removed = len(gateway.config.teams) == 1
    found = []
    for view in views:
        changes = await gateway.review.changes(view.bindings.values(), for_operator=True, with_removed=with_removed)
        await gateway.review.note_reviewed(view.caller.team, changes)
        found += changes
    return list({change.id: change for change in found}.values())


def _names_of(change: "Change", gateway: "Gateway") -> set[str]:
    from gateway.catalog.names import namespaced

    known_as = namespaced(gateway.config.settings.prefix(change.server), [change.tool])
    return {change.id, change.server, change.tool, *known_as.values()}


def _show(changes: list["Change"], is_approved: bool) -> None:
    from gateway.util.text import printable

    for change in changes:
        held = ", held back" if change.is_held and not is_approved else ""
        echo(f"{change.server}: {printable(change.tool)} ({change.kind}{held})  {change.id}", "bold")
        for line in change.diff:
            echo(line, {"+": "green", "-": "red", "@": "dim"}.get(line[0]))
        echo()
    if not changes:
        echo("No definition has changed.")
    elif is_approved:
        echo(f"Approved {len(changes)}.")
    else:
        echo("Approve exactly what you read with `toolsift review --approve ID...`; without ids, all of them.")
