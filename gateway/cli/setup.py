"""`init` and `install`."""

import json
import os
import shlex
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


HOSTS = ("claude-desktop", "claude-code", "cursor", "vscode", "codex")
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be written, and write nothing.")]


def _host(name: str) -> str:
    if name not in HOSTS:
        raise typer.BadParameter(f"{name!r} is not one of {', '.join(HOSTS)}.")
    return name


@app.command()
def init(
    config: Annotated[
        Path | None,
        typer.Option(
            "-c",
            "--config",
            metavar="FILE",
            help="The YAML file to write. Default: $TOOLSIFT_CONFIG, else toolsift.yaml in your config folder.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            "--from",
            metavar="HOST",
            parser=_host,
            autocompletion=lambda: HOSTS,
            help="Read only this host. Repeatable.",
        ),
    ] = None,
    projects: Annotated[
        list[Path] | None,
        typer.Option(
            "--project",
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            help="Import this project's servers too. Repeatable.",
        ),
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
    if draft.vault.values:
        say(f"Secrets moved to {draft.env_file}: {len(draft.vault.values)}")
    for backup in backups:
        say(f"Backup: {backup}")
    option = f" -c {shlex.quote(str(draft.path))}" if config else ""
    first = next((host.name for host, *_, count in findings.files if count), "HOST")
    say(f"\nNext:\n  toolsift doctor{option}\n  toolsift install {first}{option}")


def _show_findings(findings: "Findings", notes: list[str]) -> None:
    for host, path, project, count in findings.files:
        say(
            f"{host.title}: {count} server{'s' * (count != 1)} in {path}"
            + (f", for the project {project}" if project else "")
        )
    if findings.entries:
        say()
        rows = [(one.name, "disabled" * one.server.disabled, ", ".join(one.sources)) for one in findings.entries]
        print_table(("Server", "", "From"), rows)
    else:
        say("Found no servers to import. Add yours under `servers:` in the config.")
    if notes:
        say("\nNotes:", "bold")
    for note in notes:
        say(f"  {note}", "yellow")


@app.command()
def install(
    host_name: Annotated[
        str,
        typer.Argument(
            metavar="HOST", callback=_host, autocompletion=lambda: HOSTS, help=f"One of {', '.join(HOSTS)}."
        ),
    ],
    config: ConfigFile = None,
    team: TeamName = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Register a gateway that runs elsewhere, at this address."),
    ] = None,
    token_env: Annotated[
        str | None, typer.Option(metavar="VAR", help="With --url, the variable that holds your token.")
    ] = None,
    surface: Annotated[
        Literal["search", "full"] | None, typer.Option(help="Default: full for a host that searches by itself.")
    ] = None,
    take: Annotated[
        list[str] | None, typer.Option(metavar="SERVER", help="Take this server out of the host too. Repeatable.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take toolsift out, and put the host's servers back.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Register toolsift with a host. It takes the place of the servers that it fronts."""
    from gateway.address import SURFACES, Address, token_variable
    from gateway.config.hosts import known_hosts
    from gateway.config.loading import variables_from_outside
    from gateway.hosts import installing, registration
    from gateway.hosts.fronting import Fronting

    token_env = None if token_env is None else token_variable(token_env)
    if token_env and not url:
        raise typer.BadParameter("give it with --url.", param_hint="--token-env")
    host = known_hosts()[host_name]
    if undo:
        return _carry_out(installing.undo(host), {}, [], dry_run, as_json)
    path = surface and SURFACES[surface]
    address = None if url is None else Address.of(url, team, path)
    team = address.team if address else team
    judge: installing.Judge = _all_stay
    if config or address is None:
        loaded = load(config)
        judge = Fronting(loaded, loaded.team_named(team), host, address.server if address else None).reasons_to_stay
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
