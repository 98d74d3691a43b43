"""The command `add`. Imports are deferred, so that other commands start fast."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from gateway.cli.options import ConfigFile, DryRun, ServerKey
from gateway.cli.output import echo, echo_error, print_table
from gateway.cli.running import gateway_of, run, show_progress
from gateway.errors import CallError, ConfigError, Unavailable
from gateway.util.text import counted, printable

if TYPE_CHECKING:
    from gateway.config import Config
    from gateway.hosts.add.new_server import NewServer
    from gateway.hosts.add.server_json import Input, ServerJson
    from gateway.sources.base import Failure


def _repeated(*names: str, metavar: str, about: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=f"{about} Repeatable.")


class AddCommand(TyperCommand):
    """Says what is missing when a server's own option is taken for one of ours."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        has_separator = "--" in args
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            if has_separator or not hasattr(error, "option_name"):
                raise
            raise typer.BadParameter(f"{error}. Put `--` before a server's command: add KEY -- COMMAND...") from None


def add(
    key: ServerKey,
    what: Annotated[
        list[str],
        typer.Argument(metavar="-- COMMAND... | URL | FILE", help="A command, an address, or a server.json."),
    ],
    config: ConfigFile = None,
    teams: Annotated[list[str] | None, _repeated("--team", metavar="NAME", about="A team that gets it.")] = None,
    env: Annotated[
        list[str] | None, _repeated("-e", "--env", metavar="NAME[=VALUE]", about="A variable. NAME alone copies yours.")
    ] = None,
    headers: Annotated[
        list[str] | None, _repeated("-H", "--header", metavar="'NAME: VALUE'", about="A header.")
    ] = None,
    user_env: Annotated[
        list[str] | None, _repeated("--user-env", metavar="NAME", about="A variable that each user gives.")
    ] = None,
    inputs: Annotated[
        list[str] | None, _repeated("--set", metavar="NAME=VALUE", about="A value that a server.json asks for.")
    ] = None,
    description: Annotated[str, typer.Option(metavar="TEXT", help="What it is for. The model reads this.")] = "",
    remote: Annotated[bool, typer.Option("--remote", help="Take a server.json's address, not its package.")] = False,
    openapi: Annotated[bool, typer.Option("--openapi", help="The address or file is an OpenAPI document.")] = False,
    base_url: Annotated[str, typer.Option(metavar="URL", help="Where an OpenAPI document's API is.")] = "",
    no_start: Annotated[bool, typer.Option("--no-start", help="Add it without trying it.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Start a server once, show its tools, and add it to the config. Secrets go to the env file."""
    from gateway.hosts.add.change import adding, env_file_of, variables_in_file
    from gateway.hosts.add.new_server import NewServer
    from gateway.hosts.add.origin import settings_for, settings_from_server_json
    from gateway.hosts.add.preview import preview
    from gateway.hosts.add.trial import trial_config
    from gateway.hosts.files.host_file import make_folder

    loaded = _load_or_begin(config)
    _check_key(loaded, key)
    teams = [loaded.team_named(team) for team in dict.fromkeys(teams or ())]
    if not teams and len(loaded.teams) == 1 and loaded.team_folder is None:
        teams = list(loaded.teams)
    server = NewServer(key, variables_in_file(loaded), _ask)
    server.user_env = user_env or []
    given = {"env": _pairs(env, "=", "--env"), "headers": _pairs(headers, ":", "--header")}
    values = _pairs(inputs, "=", "--set")
    if not openapi and (server_json := _server_json_in(what)):
        if server_json.status != "active":
            echo_error(f"The registry marks this server as {server_json.status}.", "yellow")
        settings, left_out = settings_from_server_json(server, server_json, values, given, remote)
        if left_out:
            echo_error(f"Optional, and left out: {', '.join(left_out)}. Give one with --set NAME=VALUE.", "dim")
    elif values or remote:
        raise typer.BadParameter("only a server.json takes this.", param_hint="--set, --remote")
    else:
        settings = settings_for(what, openapi, loaded)
    settings |= {part: settings.get(part, {}) | pairs for part, pairs in given.items()}
    server.define(settings | {"description": description or settings.get("description"), "base_url": base_url})

    change = adding(loaded, server, teams)
    trial = trial_config(loaded, server)
    if dry_run:
        echo(preview(change, trial.redactor))
        return
    make_folder(loaded.path.parent)  # the server runs there, also before there is a config
    can_start = not (no_start or server.missing or server.user_env)
    if can_start and (failure := _try(trial, server)):
        if not failure.offers_oauth or "headers" in server.settings:
            raise Unavailable(f"{key} did not start: {failure}\nNothing was changed. To add it anyway, use --no-start.")
        server.settings["auth"] = "oauth"
        change = adding(loaded, server, teams)
    change.save()

    echo(f"Added {key} to {loaded.path}", "green")
    if server.secrets:
        echo(f"Moved {', '.join(server.secrets)} to {env_file_of(loaded)}. Keep that file out of git.")
    if server.missing:
        echo(f"It stays off until you set {', '.join(server.missing)} in {env_file_of(loaded)}.", "yellow")
    if server.user_env or "auth" in server.settings:
        option = f" -c {shlex.quote(str(loaded.path))}" if config else ""
        echo(f"It needs a sign-in: `toolsift login {shlex.quote(key)}{option}`. Over HTTP, users get a link.", "yellow")
    if not teams:
        echo("No team has it yet. List it in a team's `servers`.", "yellow")
    elif loaded.settings.teams is not None:
        echo(f"Teams: {', '.join(teams)}")


def _load_or_begin(file: Path | None) -> "Config":
    from gateway.config import config_path, load_config

    is_new = not os.path.exists(config_path(file))  # noqa: PTH110 - never raises
    return load_config(file, {} if is_new else None, without_secrets=True)


def _check_key(config: "Config", key: str) -> None:
    if key in config.settings.servers:
        raise ConfigError(
            f"{config.path} has a server `{key}`. Choose another key, or `toolsift remove` that one first."
        )
    if not re.fullmatch(r"[^\W_][\w.@ -]{0,99}", key) or key != key.strip() or key.startswith("x-"):
        raise typer.BadParameter("write a short name, such as `github`, before the command.", param_hint="KEY")


def _pairs(options: list[str] | None, separator: str, option: str) -> dict[str, str]:
    """Split options into names and values. An error never repeats one, since it may be a secret."""
    from gateway.config.variables import escape

    pairs = {}
    for text in options or ():
        name, has_value, value = text.partition(separator)
        if option == "--env" and not has_value and name in os.environ:
            value = escape(os.environ[name])
        elif not (has_value and name.strip()):
            advice = ", or the name of a variable that is set" if option == "--env" else ""
            raise typer.BadParameter(f"write NAME{separator}VALUE{advice}.", param_hint=option)
        pairs[name.strip()] = value.strip() if separator == ":" else value
    return pairs


def _server_json_in(words: list[str]) -> "ServerJson | None":
    from gateway.hosts.add.origin import fetch_server_json, is_server_json_address, read_server_json

    return run(lambda: fetch_server_json(words[0])) if is_server_json_address(words) else read_server_json(words)


def _ask(name: str, wanted: "Input") -> str | None:
    if not sys.stdin.isatty():
        return None
    about = f" ({wanted.description[:200]})" if wanted.description else ""
    answer: str = typer.prompt(printable(name + about), "", show_default=False, hide_input=wanted.is_secret, err=True)
    return answer.strip() or None


def _try(config: "Config", server: "NewServer") -> "Failure | None":
    """Start the server, and print its tools. Return why it failed, if it did."""
    from gateway.identity import Caller
    from gateway.sources.base import Failure

    settings = server.settings
    if "command" in settings:
        echo_error(f"Starting {shlex.join([settings['command'], *settings.get('args', ())])}", "dim")

    async def work() -> Failure | None:
        async with gateway_of(config, "error") as gateway:
            view = gateway.view_for(Caller("default"))
            if (binding := view.bindings.get(server.key)) is None:
                return Failure("it is this gateway itself.")
            await show_progress(view)
            if binding.failure:
                return binding.failure
            try:
                await binding.source.start()  # its list may have come from the cache
            except CallError as error:
                return binding.failure or Failure(str(error))
            tools = binding.apply_policy(binding.listing).tools.values()
            rows = ((tool.name, "read-only" if tool.read_only else "", tool.description) for tool in tools)
            print_table(("Tool", "", "Description"), rows)
            echo(f"{counted(len(tools), 'tool')}\n", "dim")
            return None

    return run(work)
