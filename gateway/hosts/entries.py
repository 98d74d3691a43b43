"""A server as a host writes it, turned into the gateway's words."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gateway.config.hosts import OWN_NAME, Host
from gateway.config.loading import advice_on
from gateway.config.reading import BACKSLASH_ADVICE, MANGLED_PATH, read_env_file
from gateway.config.servers import ServerConfig, toolsift_args
from gateway.config.variables import PER_CALLER, REFERENCE, escape
from gateway.errors import ConfigError
from gateway.hosts.denials import Denials, denied_by
from gateway.values import Json

LAUNCH_KEYS = ("command", "args", "env", "cwd", "url", "headers")
SHARED_KEYS = (*LAUNCH_KEYS, "type", "serverUrl", "transport", "transportType", "disabled", "enabled", "oauth", "auth")
OBSTACLES = {
    "headersHelper": "toolsift runs no `headersHelper`",
    "sandboxEnabled": "it would leave the host's sandbox",
}


class CannotCarry(Exception):
    """The server would not work as it does now, so it stays with its host."""


@dataclass
class Entry:
    name: str
    server: ServerConfig
    """With its variables not filled in."""
    sources: list[str]
    denials: Denials
    notes: list[str] = field(default_factory=list)

    def absorb(self, twin: "Entry") -> None:
        """Where both are on, a tool that either forbids stays forbidden. One that is off has no say over the other."""
        self.sources += twin.sources
        self.notes += twin.notes + [f"{twin.sources[0]} calls it {twin.name}."] * (twin.name != self.name)
        ours, theirs = self.server, twin.server
        if ours.disabled == theirs.disabled:
            settings: Json = {"auth": ours.auth or theirs.auth}
            for key in theirs.model_fields_set & {"timeout_seconds", "start_timeout_seconds", "description"}:
                settings[key] = max(getattr(one, key) for one in (ours, theirs) if key in one.model_fields_set)
            self.server, self.denials = ours.model_copy(update=settings), self.denials | twin.denials
        elif ours.disabled:
            self.server, self.denials = theirs, twin.denials


def identity(server: ServerConfig) -> str:
    """Equal for two definitions of the same server."""
    headers = sorted((name.lower(), value) for name, value in server.headers.items())
    return repr((server.command, server.args, sorted(server.env.items()), server.cwd, server.url, headers))


def paired(ours: Mapping[str, str], theirs: Mapping[str, str]) -> dict[str, str]:
    """Names of equal identity, one to one and namesakes first: two entries of one file may be two accounts."""
    pairs = {name: name for name in ours if theirs.get(name) == ours[name]}
    free = defaultdict(list)
    for name in theirs:
        if name not in pairs:
            free[theirs[name]].append(name)
    return pairs | {name: free[ours[name]].pop(0) for name in ours if name not in pairs and free[ours[name]]}


def is_toolsift(name: str, written: Any) -> bool:
    given = [written.get("command"), written.get("args")] if isinstance(written, dict) else []
    words = (word for part in given for word in (part if isinstance(part, list) else [part]))
    return name == OWN_NAME or bool(toolsift_args(map(str, words)))


def convert(name: str, written: Any, host: Host, deny_rules: Iterable[str], project: Path | None = None) -> Entry:
    """Raises `CannotCarry`."""
    if not isinstance(written, dict):
        raise CannotCarry("it is not a server's definition")
    for key, obstacle in OBSTACLES.items():
        if written.get(key) not in (None, "false", {}):
            raise CannotCarry(obstacle)
    if written.get("type") in ("ws", "sdk"):
        raise CannotCarry(f"toolsift has no `{written['type']}` transport")
    rest = {key: value for key, value in written.items() if value is not None}
    try:
        ours = {key: _respelled(rest.pop(key), host, project) for key in SHARED_KEYS if key in rest}
        server = ServerConfig.model_validate(
            ours | _timeouts(rest, host) | {"description": rest.pop("description", None)}
        )
        server = _anchored(_with_variables(server, rest, host, project), host, project)
        denied = {*_take(rest, "disabled_tools", list[str], []), *_take(rest, "disabledTools", list[str], [])}
        allowed = _take(rest, "enabled_tools", frozenset[str])
    except ValidationError as error:
        at, advice = advice_on(error.errors()[0])
        raise CannotCarry(": ".join(filter(None, (".".join(map(str, at)), advice.rstrip("."))))) from None
    except ConfigError as error:
        raise CannotCarry(str(error).rstrip(".")) from None
    if server.auth and (server.auth.client_secret or server.auth.private_key):
        raise CannotCarry("its OAuth client has a secret. Add it to the config by hand")
    notes = [f"`{key}` of {host.title} was not carried over." for key, value in rest.items() if value not in ([], {})]
    if server.url and not (server.headers or server.auth):
        notes.append(f"If you signed in to it in {host.title}, add `auth: oauth` and run `toolsift login`.")
    denials = Denials(frozenset(denied), allowed) | denied_by(deny_rules, name)
    return Entry(name, server, [f"{host.title} in {project}" if project else host.title], denials, notes)


def _take(rest: Json, key: str, kind: Any, default: Any = None) -> Any:
    return TypeAdapter(dict[str, kind]).validate_python({key: rest.pop(key)})[key] if key in rest else default


def _timeouts(rest: Json, host: Host) -> Json:
    units = {
        "tool_timeout_sec": ("timeout_seconds", 1),
        "startup_timeout_sec": ("start_timeout_seconds", 1),
        "startup_timeout_ms": ("start_timeout_seconds", 1000),
        "timeout": ("timeout_seconds", 1000) if host.name == "claude-code" else ("timeout", 1),
    }
    return {ours: _take(rest, key, float) / unit for key, (ours, unit) in units.items() if key in rest}


def _respelled(value: Any, host: Host, project: Path | None) -> Any:
    """Each `${...}` so that it means to the gateway what it meant to the host."""

    def reference(found: re.Match[str]) -> str:
        name = found["name"]
        if name in PER_CALLER or (found["escaped"] and host.reference):
            raise CannotCarry(f"${{{name}}} would mean something else to toolsift")
        if host.reference is None:
            return escape(found[0])
        if name.startswith("workspace"):
            if project is None:
                raise CannotCarry(f"${{{name}}} changes with the open project")
            return escape(project.name if name.endswith("Basename") else str(project))
        if name.startswith("input:"):
            return f"${{{variable_name('input', name[6:])}}}"
        if ":" in name:
            raise CannotCarry(f"only {host.title} can fill in ${{{name}}}")
        if name == "pathSeparator":
            return os.sep
        is_its_syntax = host.name == "claude-code" or name == "userHome" or found[0].startswith("${env:")
        return found[0].replace("${env:", "${") if is_its_syntax else escape(found[0])

    if isinstance(value, dict):
        return {key: _respelled(item, host, project) for key, item in value.items()}
    if isinstance(value, list):
        return [_respelled(item, host, project) for item in value]
    if value is None:
        raise CannotCarry('null is ambiguous. Write "null" or "" in quotes, or remove it')
    if "\0" in value or MANGLED_PATH.search(value):
        raise CannotCarry(BACKSLASH_ADVICE.rstrip("."))
    return REFERENCE.sub(reference, value.replace("${/}", os.sep) if host.reference else value)


def _with_variables(server: ServerConfig, rest: Json, host: Host, project: Path | None) -> ServerConfig:
    """Hosts have keys of their own for what the gateway writes as `${NAME}`."""
    env = {name: f"${{{name}:-}}" for name in _take(rest, "env_vars", list[str], [])}
    if file := _respelled(_take(rest, "envFile", str, ""), host, project):
        path = (project or host.file.parent) / os.path.expanduser(file.replace("${userHome}", "~"))  # noqa: PTH111
        env |= {name: escape(value) for name, value in read_env_file(path).items()}
    headers = _respelled(_take(rest, "http_headers", dict[str, str], {}), host, project)
    headers |= {header: f"${{{name}}}" for header, name in _take(rest, "env_http_headers", dict[str, str], {}).items()}
    if name := _take(rest, "bearer_token_env_var", str):
        headers["Authorization"] = f"Bearer ${{{name}}}"
    given = {key: getattr(server, key) for key in server.model_fields_set}
    return ServerConfig.model_validate(given | {"env": env | server.env, "headers": headers | server.headers})


def _anchored(server: ServerConfig, host: Host, project: Path | None) -> ServerConfig:
    """Left as it is, `.` would come to mean the gateway's folder, which holds every server's secrets."""
    if server.command is None or re.match(r"[/\\~$]|[A-Za-z]:", server.cwd or ""):
        return server
    if project:
        return server.model_copy(update={"cwd": str(Path(escape(str(project)), server.cwd or ""))})
    words = (server.command, *server.args, *server.env.values())
    if server.cwd or any(re.search(r"(^|=)\.\.?($|[/\\])", word) for word in words):
        raise CannotCarry(f"it has a path that is relative to the folder in which {host.title} runs")
    return server


def variable_name(owner: str, key: str) -> str:
    """With a prefix, because the shell's own GITHUB_TOKEN would win over one in the env file."""
    owner, key = (re.sub(r"[^A-Z0-9]+", "_", word.upper()).strip("_") for word in (owner, key))
    return "_".join(filter(None, ("MCP", owner, key.removeprefix(f"{owner}_"))))
