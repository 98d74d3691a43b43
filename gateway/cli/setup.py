"""`init` and `install`."""

import json
import os
import re
import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gateway.cli.options import AsJson, ConfigFile, TeamName
from gateway.cli.output import print_json, print_table, say
from gateway.cli.running import load
from gateway.errors import ConfigError

if TYPE_CHECKING:
    from gateway.hosts.finding import Findings
    from gateway.hosts.installing import Rewrite

app = typer.Typer()


class HostName(StrEnum):
    CLAUDE_DESKTOP = "claude-desktop"
    CLAUDE_CODE = "claude-code"
    CURSOR = "cursor"
    VSCODE = "vscode"
    CODEX = "codex"


DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be written, and write nothing.")]


@app.command()
def init(
    config: ConfigFile = None,
    only: Annotated[list[HostName] | None, typer.Option("--from", help="Read only this host. Repeatable.")] = None,
    projects: Annotated[
        list[Path] | None,
        typer.Option("--project", exists=True, file_okay=False, help="Import this project's servers too. Repeatable."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing config, keeping a backup.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Write a config with your hosts' servers. It reads Claude Desktop, Claude Code, Cursor, VS Code and Codex."""
    from gateway.config import config_path
    from gateway.config.hosts import known_hosts
    from gateway.hosts.finding import find_servers
    from gateway.hosts.importing import Import

    hosts = [host for name, host in known_hosts().items() if not only or name in only]
    findings = find_servers(hosts, [project.resolve() for project in projects or ()])
    draft = Import(config_path(config), findings.entries)
    if draft.files_in_the_way and not (force or dry_run):
        raise ConfigError(
            f"{draft.files_in_the_way[0]} exists. Choose another with -c FILE, or replace it with --force."
        )
    backups = [] if dry_run else draft.save()
    notes = [f"{entry.name}: {note}" for entry in findings.entries for note in entry.notes] + findings.left
    notes += [f"{name} was typed into VS Code. Set it in {draft.env_file}." for name in draft.inputs]
    notes += [] if dry_run else [reason for reason in draft.problems() if "MCP_INPUT_" not in reason]
    if as_json:
        files = {"config": str(draft.path), "env_file": str(draft.env_file), "backups": list(map(str, backups))}
        print_json(files | {"servers": {entry.name: entry.sources for entry in findings.entries}, "notes": notes})
        return
    _show_findings(findings, notes)
    if dry_run:
        say(f"\n{draft.path} would hold:\n\n{draft.text}")
        return
    say(f"\nWrote {draft.path}", "green")
    say(f"Secrets moved to {draft.env_file}: {len(draft.vault.values)}")
    for backup in backups:
        say(f"Backup: {backup}")
    option = f" -c {shlex.quote(str(draft.path))}" if config else ""
    first = next((host.name for host, _, count in findings.files if count), "HOST")
    say(f"\nNext:\n  toolsift doctor{option}\n  toolsift install {first}{option}")


def _show_findings(findings: "Findings", notes: list[str]) -> None:
    for host, path, count in findings.files:
        say(f"{host.title}: {count} server{'s' * (count != 1)} in {path}")
    if findings.entries:
        say()
        rows = [(one.name, "disabled" * one.server.disabled, ", ".join(one.sources)) for one in findings.entries]
        print_table(("Server", "", "From"), rows)
    else:
        say("Found no servers to import. Add yours under `servers:` in the config.")
    if notes:
        say("\nTo know:", "bold")
    for note in notes:
        say(f"  {note}", "yellow")


@app.command()
def install(
    host_name: Annotated[HostName, typer.Argument(metavar="HOST", help=f"One of {', '.join(HostName)}.")],
    config: ConfigFile = None,
    team: TeamName = None,
    url: Annotated[str | None, typer.Option(help="Register a gateway that runs elsewhere, at this address.")] = None,
    token_env: Annotated[str | None, typer.Option(help="With --url, the variable that holds your token.")] = None,
    surface: Annotated[
        Literal["search", "full"] | None, typer.Option(help="Default: full for a host that searches by itself.")
    ] = None,
    take: Annotated[list[str] | None, typer.Option(help="Take this server out of the host too. Repeatable.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take toolsift out, and put the host's servers back.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Register toolsift with a host. It takes the place of the servers that it fronts."""
    from gateway.address import SURFACES, Address
    from gateway.config.hosts import known_hosts
    from gateway.config.loading import variables_from_outside
    from gateway.hosts import installing, registration
    from gateway.hosts.fronting import Fronting

    if token_env and not (url and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", token_env)):
        raise typer.BadParameter("give it with --url, and as the name of a variable.", param_hint="--token-env")
    host = known_hosts()[host_name]
    if undo:
        return _carry_out(installing.undo(host), {}, [], dry_run, as_json)
    path = surface and SURFACES[surface]
    address = None if url is None else Address.of(url, team, path)
    team = address.team if address else team
    judge: installing.Judge = _all_stay
    if config or address is None:
        loaded = load(config)
        judge = Fronting(loaded, loaded.team_named(team), host).reasons_to_stay
    if address:
        entry = registration.remote_entry(host, address, token_env)
        needed = [token_env] if token_env and host.takes_urls else []
    else:
        entry = registration.local_entry(host, loaded, loaded.team_named(team) if loaded.settings.teams else None, path)
        needed = [name for name in variables_from_outside(loaded.path) if name in os.environ]
    where = f"in the environment that {host.title} starts with" + (
        "" if url else ", or put it in the config's `env_file`"
    )
    notes = [f"Set {name} {where}." for name in needed if name not in ("HOME", "PATH", "USER")]
    change = installing.install(host, entry, judge, take or ())
    hidden = {"env": {token_env: "<your token>"}} if token_env and "env" in entry else {}
    return _carry_out(change, entry | hidden, notes + change.notes, dry_run, as_json, is_secret=bool(hidden))


def _all_stay(servers: dict[str, object]) -> dict[str, str]:
    return dict.fromkeys(servers, "if that gateway has it too, take it out with --take")


def _carry_out(
    change: "Rewrite", entry: dict[str, object], notes: list[str], dry_run: bool, as_json: bool, is_secret: bool = False
) -> None:
    """Entries other than ours are shown by name only: they hold secrets."""
    backup = None if dry_run else change.apply(is_secret)
    if as_json:
        outcome = {"file": str(change.file.path), "changed": change.is_needed, "backup": backup and str(backup)}
        names = {"added": change.added, "removed": change.removed, "kept": change.kept}
        print_json(outcome | names | {"entry": entry or None, "notes": notes})
        return
    say(str(change.file.path), "bold")
    for name in change.removed:
        say(f"- {name}", "red")
    for name in change.added:
        shown = f"{name}: {json.dumps(entry, indent=2, ensure_ascii=False)}" if entry else name
        say("+ " + shown.replace("\n", "\n+ "), "green")
    for name, reason in change.kept.items():
        say(f"  {name} stays: {reason}.")
    for note in notes:
        say(note, "yellow")
    if backup:
        say(f"Backup: {backup}")
    if not change.is_needed:
        say("Nothing to change.")
    elif dry_run:
        say("Nothing was written.")
    else:
        way_back = f" To go back: toolsift install {change.host.name} --undo" if entry else ""
        say(f"Quit {change.host.title} and start it again.{way_back}")
