"""The entry by which a host reaches the gateway."""

import os
import shutil
import sysconfig
from pathlib import Path

import msgspec

from gateway.config import Config
from gateway.config.hosts import Host
from gateway.config.models.servers import ServerConfig
from gateway.errors import ToolsiftError
from gateway.hosts import policy
from gateway.hosts.install.planning import Plan
from gateway.hosts.installation import VARIABLE, Installation
from gateway.urls import Address, token_in
from gateway.util.environ import DOWNLOAD_SETTINGS, EXTRA_PATH, FORWARDED
from gateway.util.secrets import has_password
from gateway.util.values import Json

OWN_SETTINGS = ("XDG_STATE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_ENDPOINT", "HF_HUB_OFFLINE")
"""Where sign-ins and the model are."""


def serve_command(config: Config, team: str, is_full: bool) -> ServerConfig:
    """The command by which a host starts the gateway."""
    args = ["serve", "-c", str(config.path)]
    if config.settings.teams:
        args += ["--team", team]
    if is_full:
        args.append("--full")
    return ServerConfig(command=_program(), args=tuple(args))


def local_entry(host: Host, config: Config, command: ServerConfig, plan: Plan) -> Json:
    """The entry that starts the gateway on this machine."""
    forwarded = policy.forwarded_variables(config, host)
    installation = Installation(
        host.name,
        plan.names,
        similar=plan.similar,
        withheld=plan.withheld,
        forwarded=forwarded if host.forward_key else [],
        only_these="trust" in plan.settings,
    )
    env = _terminal_settings(host) | {VARIABLE: msgspec.json.encode(installation, order="sorted").decode()}
    if host.variables:
        env |= {FORWARDED + name: host.variables.reference_to(name) for name in forwarded}
    entry = host.entry_to_start(command.command or "", list(command.args), env)
    if host.forward_key and forwarded:
        entry[host.forward_key] = forwarded
    longest = max((server.timeout_seconds for server in config.settings.active_servers.values()), default=0)
    if host.timeout_key and longest > host.call_seconds:
        entry[host.timeout_key] = max(round(longest * host.timeout_unit), entry.get(host.timeout_key, 0))
    return entry


def remote_entry(host: Host, address: Address, token_env: str | None) -> Json:
    """The entry that reaches a gateway elsewhere."""
    url = address.mcp(host.surface)
    if host.takes_urls:
        return host.entry_to_reach(url, token_env)
    if token_env:  # such a host sees no variables but those in its file
        return host.entry_to_start(
            _program(), ["connect", url, "--token-env", token_env], {token_env: token_in(token_env)}
        )
    return host.entry_to_start(_program(), ["connect", url], {})


def _terminal_settings(host: Host) -> dict[str, str]:
    """The settings of this terminal that the host would not pass on. A proxy with a password stays out.

    A host that runs in a terminal has the PATH of that moment, with a project's own tools, so there ours comes second.
    """
    folders = [folder for folder in os.get_exec_path() if Path(folder).is_absolute() and os.path.isdir(folder)]  # noqa: PTH112
    env = {"PATH" if host.is_desktop_app else EXTRA_PATH: os.pathsep.join(dict.fromkeys(folders))}
    names = [*OWN_SETTINGS, *host.folder_variables]
    if host.is_desktop_app or host.environment == "listed":
        names += DOWNLOAD_SETTINGS
    return env | {name: value for name in names if (value := os.environ.get(name)) and not has_password(value)}


def _program() -> str:
    """Find the `toolsift` command. `python -m` would import a `gateway` from whatever project the host has open."""
    program = shutil.which("toolsift", path=sysconfig.get_path("scripts")) or shutil.which("toolsift")
    if program is None or "archive-v0" in Path(program).parts:  # where uvx keeps what it may delete
        raise ToolsiftError(
            "A host needs a `toolsift` command that lasts. Install it first, as with `uv tool install`."
        )
    return str(Path(program).absolute())
