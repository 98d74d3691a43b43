"""The entry by which a host reaches the gateway."""

import os
import shutil
import sysconfig
from pathlib import Path
from urllib.parse import quote, urlsplit

from gateway.config import Config
from gateway.config.loading import variables_from_outside
from gateway.downstream.process import MACHINE_SETTINGS
from gateway.errors import ConfigError, ToolsiftError
from gateway.hosts.known import Host
from gateway.values import Json

CARRIED = (
    "XDG_STATE_HOME",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_ENDPOINT",
    "HF_HUB_OFFLINE",
    *(name for name in MACHINE_SETTINGS if not name.startswith(("LANG", "LC_", "TZ", "TMP"))),
)
"""Where sign-ins and the model are, and how launchers download. A proxy's address stays out if it has a password."""
CODEX_START_SECONDS = 60
CODEX_CALL_SECONDS = 3600
"""Codex's own limits are shorter than a server's may be, and the gateway enforces each server's."""


def local_entry(host: Host, config: Config, team: str | None, is_full: bool) -> Json:
    """Desktop apps get a short PATH and no shell's settings, so the entry carries those with which `doctor` ran."""
    folders = (folder for folder in os.get_exec_path() if Path(folder).is_absolute() and os.path.isdir(folder))  # noqa: PTH112
    env = {"PATH": os.pathsep.join(dict.fromkeys(folders))}
    env |= {name: value for name in CARRIED if (value := os.environ.get(name)) and "@" not in value}
    args = ["serve", "-c", str(config.path), *(["--team", team] if team else []), *["--full"] * is_full]
    entry = _in_dialect(host, "stdio", {"command": _program(), "args": args, "env": env})
    if host.name == "codex" and (names := variables_from_outside(config.path)):
        entry["env_vars"] = sorted(names)
    return entry


def remote_entry(host: Host, url: str, team: str | None, is_full: bool, token_env: str | None) -> Json:
    url = _endpoint(url, team, is_full)
    if host.name == "claude-desktop":  # it starts only commands, and sees no variables but those in its file
        entry: Json = {"command": _program(), "args": ["connect", url]}
        if token_env and not os.environ.get(token_env):
            raise ConfigError(f"The variable {token_env} is not set. Put your token in it.")
        if token_env:
            entry |= {"args": [*entry["args"], "--token-env", token_env], "env": {token_env: os.environ[token_env]}}
        return entry
    entry = {"url": url}
    if token_env and host.reference:
        entry["headers"] = {"Authorization": f"Bearer {host.reference % token_env}"}
    elif token_env:
        entry["bearer_token_env_var"] = token_env
    return _in_dialect(host, "http", entry)


def _in_dialect(host: Host, transport: str, entry: Json) -> Json:
    if host.name == "codex":
        return entry | {"startup_timeout_sec": CODEX_START_SECONDS, "tool_timeout_sec": CODEX_CALL_SECONDS}
    return {"type": transport} | entry if host.name in ("claude-code", "vscode") else entry


def _endpoint(url: str, team: str | None, is_full: bool) -> str:
    """The gateway's base address gets the path of a surface. One that names a surface stays as it is."""
    try:
        address = urlsplit(url.strip())
        is_valid = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or "@" in address.netloc:
        raise ConfigError("--url takes an address such as https://tools.example.com. A token goes in --token-env.")
    path = address.path.rstrip("/")
    if "mcp" not in path.split("/"):
        path += (f"/teams/{quote(team, safe='')}" if team else "") + "/mcp" + "/full" * is_full
    elif team:
        raise ConfigError("With --team, give --url the gateway's address without /mcp.")
    return address._replace(path=path).geturl()


def _program() -> str:
    """Not `python -m`, which would import a `gateway` from whatever project the host has open."""
    program = shutil.which("toolsift", path=sysconfig.get_path("scripts")) or shutil.which("toolsift")
    if program is None or "archive-v0" in Path(program).parts:  # where uvx keeps what it may delete
        raise ToolsiftError(
            "A host needs a `toolsift` command that lasts. Install it first, as with `uv tool install`."
        )
    return str(Path(program).absolute())
