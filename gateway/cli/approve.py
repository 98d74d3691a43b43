"""The command `approve`. Imports are deferred, so that other commands start fast."""

import getpass
import time
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import AsJson, ConfigFile, TeamName
from gateway.cli.output import echo, echo_error, print_json
from gateway.cli.running import gateway_of, load, run

if TYPE_CHECKING:
    from gateway.calls.approvals import WaitingCall

MIN_ID = 8


def approve(
    call_id: Annotated[str | None, typer.Argument(metavar="ID", help="The call's id, or 8 characters of it.")] = None,
    config: ConfigFile = None,
    team: TeamName = None,
    as_json: AsJson = False,
) -> None:
    """List the calls that wait for a person, or approve one. Its caller can then repeat it, once."""
    from msgspec.structs import replace

    from gateway.calls.approvals import VALID_SECONDS, Approvals

    loaded = load(config)
    teams = loaded.teams_named(team)

    async def work() -> list["WaitingCall"]:
        async with gateway_of(loaded, "error") as gateway:
            approvals = Approvals(gateway.state.data)
            waiting = await approvals.waiting(teams)
            if call_id is None:
                return waiting
            approver = f"operator:{getpass.getuser()}"
            meant = [call for call in waiting if len(call_id) >= MIN_ID and call.id.startswith(call_id)]
            if len(meant) == 1 and await approvals.approve(meant[0], approver):
                gateway.audit.observe(meant[0].record_of("approve", approver))
                return meant
            echo_error(f"{call_id} names no one waiting call. It may have expired. `toolsift approve` lists them.")
            raise typer.Exit(1)

    redact = loaded.redactor.redact
    calls = [replace(call, arguments=list(map(redact, call.arguments))) for call in run(work)]
    if as_json:
        print_json([_as_json(call) for call in calls])
        return
    for call in calls:
        _show(call)
    if call_id:
        echo(f"Approved, for one use within {VALID_SECONDS // 60} minutes. The model can repeat its call now.")
    else:
        echo("Approve one with `toolsift approve ID`." if calls else "No call waits for an approval.")


def _as_json(call: "WaitingCall") -> dict[str, object]:
    team, user = call.caller
    return {"id": call.id, "team": team, "user": user or None, "tool": call.tool, "arguments": call.arguments}


def _show(call: "WaitingCall") -> None:
    who = "/".join(filter(None, call.caller))
    echo(f"{call.id}  {call.tool}, by {who}, {(time.time() - call.asked_at) / 60:.0f} min ago", "bold")
    for line in call.arguments:
        echo(f"  {line}")
    echo()
