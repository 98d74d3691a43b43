"""Loading a config file into a `Config`. An error names the file, the line and the fix."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from platformdirs import user_config_path
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import SettingsError

from gateway.config import team_files
from gateway.config.document import Document, Where, is_in_guard
from gateway.config.host_files import translate_host_file
from gateway.config.models.base import REMARKS, InvalidValue, beside_config, config_folder
from gateway.config.models.servers import ServerConfig
from gateway.config.models.settings import Settings
from gateway.config.models.teams import DEFAULT_LIMITS, Grant, TeamConfig
from gateway.config.parsing import read_env_file
from gateway.config.resolved import Config
from gateway.config.rules import check_rules, check_team_rules
from gateway.config.secrets import redactor_for
from gateway.config.variables import NESTED, Variables
from gateway.errors import ConfigError
from gateway.util.environ import with_forwarded
from gateway.util.values import mapping

ADVICE = {
    "tuple_type": "write a list, as in [first, second].",
    "dict_type": "write `key: value` pairs, indented under this key.",
    "model_type": "write `key: value` pairs, indented under this key.",
    "string_type": "write one piece of text. Put it in quotes if it has brackets or a colon.",
    "bool_parsing": "write true or false.",
    "float_parsing": "write a plain number, without a unit.",
    "int_parsing": "write a whole number, without a unit.",
    "bool_type": "write true or false.",
    "path_type": "write one path.",
    "missing": "this key is needed. Add it.",
}
TEXT_KEYS = ("command", "args", "env", "url", "serverUrl", "httpUrl", "headers", "openapi", "base_url")
"""A server's keys that are still valid with a reference in place of their value."""
POLICY_KEYS = (
    "default_config",
    "configs",
    "prefix",
    "disabled",
    "enabled",
    "disabledTools",
    "excludeTools",
    "includeTools",
    "tools",
)


def config_path(given: str | Path | None = None) -> Path:
    """Choose the config's path. It is never in the current folder unasked, because a config runs commands."""
    chosen = given or os.environ.get("TOOLSIFT_CONFIG") or user_config_path("toolsift", False) / "toolsift.yaml"
    return beside_config(chosen).absolute()


def load_config(
    given: str | Path | None = None,
    content: dict[str, Any] | None = None,
    previous: Config | None = None,
    without_secrets: bool = False,
) -> Config:
    """Read the config file, or take `content` as if the file held it.

    With `previous`, a team whose own file is broken keeps what it had there, so that it holds up no other team.
    `without_secrets` reads it for its policy alone: tokens are left out, and so is what lacks a variable.
    """
    path = config_path(given)
    if content is None and not os.path.exists(path):  # noqa: PTH110 - pathlib raises at a name too long
        advice = "Name another with -c, or make one with `toolsift init` or `toolsift add`."
        raise ConfigError(f"There is no config at {path}. {advice}")
    document = Document({(): str(path)})
    token = config_folder.set(path.parent)
    try:
        with _errors_located_in(document):
            loader = (_PolicyLoader if without_secrets else _Loader)(path, document, previous)
            config = loader.load(document.read(path) if content is None else content)
            return replace(config, has_file=content is None, has_issued_tokens=config.token_markers.exist())
    finally:
        config_folder.reset(token)


@contextmanager
def _errors_located_in(document: Document) -> Iterator[None]:
    try:
        yield
    except InvalidValue as mistake:
        raise document.error(mistake.at, str(mistake)) from None
    except ValidationError as error:
        raise ConfigError("\n".join(_explain(fault, document) for fault in error.errors()[:10])) from None
    except SettingsError as error:
        raise ConfigError(f"A TOOLSIFT_ variable names a whole section ({error}). Set one key of it.") from None


def environment_of(path: Path) -> dict[str, str]:
    """Return the variables that a valid config's references can use."""
    return _own_variables(_env_file(path, Document().read(path))) | with_forwarded(os.environ)


def variables_from_outside(path: Path) -> list[str]:
    """List the variables that a valid config refers to, and that its env file does not have."""
    written = _own_part(Document().read(path), path)
    names = set()
    Variables({}).expand(written, check=lambda name, _: names.add(name))
    return sorted(names - _own_variables(_env_file(path, written)).keys())


def _own_part(content: dict[str, Any], path: Path) -> dict[str, Any]:
    return Settings.own_part(translate_host_file(content, path))


def _env_file(config: Path, written: dict[str, Any]) -> Path | None:
    if not isinstance(name := written.get("env_file"), str):
        return None
    path = config.parent / beside_config(Variables(_own_variables(None) | with_forwarded(os.environ)).expand(name))
    if not os.path.exists(path):  # noqa: PTH110
        raise InvalidValue(f"there is no file {path}. Create it, or remove this key.", "env_file")
    return path


def _own_variables(env_file: Path | None) -> dict[str, str]:
    return {"userHome": str(Path.home())} | (read_env_file(env_file) if env_file else {})


class _Loader:
    def __init__(self, path: Path, document: Document, previous: Config | None) -> None:
        self.path = path
        self.document = document
        self.previous = previous
        self.team_errors: list[str] = []
        self.files = [path]
        self.problems: dict[Where, str] = {}

    def load(self, content: dict[str, Any]) -> Config:
        written = _own_part(content, self.path)
        env_file = self._find_env_file(written)
        if env_file:
            self.files.append(env_file)
        variables = Variables(_own_variables(env_file) | with_forwarded(os.environ))
        written = variables.expand(_without_remarks(written))
        # An empty section means no team. Read as left out, it would give everything to `default`.
        teams = (written.pop("teams") or {}) if "teams" in written else None
        self._handle_variables(variables, written, teams)
        folder = beside_config(teams) if isinstance(teams, str) else None
        settings = self._with_team_files(written, folder, variables) if folder else Settings(**written, teams=teams)
        for key, server in settings.servers.items():
            check_rules(server, "servers", key)
        if folder is None:  # a team's own file has been checked alone
            for name, team in (settings.teams or {}).items():
                check_team_rules(name, team)
        resolved = self._teams(settings)
        self.files += [token.file for team in resolved.values() for token in team.tokens if token.file]
        redactor = redactor_for(settings, variables.used)
        return Config(
            self.path,
            settings,
            resolved,
            self.problems,
            redactor,
            tuple(self.files),
            team_folder=folder,
            team_errors=tuple(self.team_errors),
            private_variables=frozenset(variables.private),
            written=_without_remarks(_own_part(content, self.path)),
        )

    def _with_team_files(self, written: dict[str, Any], folder: Path, variables: Variables) -> Settings:
        operator = Settings(**written)
        files = team_files.files_in(folder)
        self.files += [folder, *files]
        teams: dict[str, TeamConfig] = {}
        for file in files:
            try:
                if file.stem in teams:
                    raise ConfigError(f"{file}: the team `{file.stem}` has two files. Keep one.")
                with _errors_located_in(self.document):
                    teams[file.stem] = self._team_in(file, operator, variables)
            except ConfigError as error:
                if self.previous is None:
                    raise
                self.team_errors.append(str(error))
                teams = self._previous_team(self.previous, file.stem, operator) | teams
        return operator.model_copy(update={"teams": teams})

    def _team_in(self, file: Path, operator: Settings, variables: Variables) -> TeamConfig:
        variables.unset.clear()
        written = team_files.read_team(file, operator, self.document, variables)
        self._handle_variables(variables, {}, {file.stem: written})
        team = (Settings(servers=operator.servers, teams={file.stem: written}).teams or {})[file.stem]  # type: ignore[dict-item]
        check_team_rules(file.stem, team)
        return team_files.confine(file.stem, team, operator)

    def _previous_team(self, previous: Config, name: str, operator: Settings) -> dict[str, TeamConfig]:
        """Return the team as it was, unless it is new or the operator has withdrawn something that it used."""
        self.problems |= {at: problem for at, problem in previous.problems.items() if at[:2] == ("teams", name)}
        with suppress(KeyError, InvalidValue):
            return {name: team_files.confine(name, previous.teams[name], operator)}
        return {}

    def _find_env_file(self, written: dict[str, Any]) -> Path | None:
        return _env_file(self.path, written)

    def _handle_variables(self, variables: Variables, written: dict[str, Any], teams: object) -> None:
        self._note_unset(variables, written)

    def _note_unset(self, variables: Variables, written: dict[str, Any]) -> None:
        """Note each unset variable as its server's problem. Outside a server, it is an error."""
        for at, name in variables.unset:
            message = f"the variable {name} is not set. Set it, or give a default as ${{{name}:-value}}."
            if "tokens" in at:
                message = f"the variable {name} is not set. Put a token in it: `openssl rand -hex 32` makes one."
            if ":" in name or name.startswith("workspace"):
                message = f"toolsift cannot fill in ${{{name}}}. Write the value, or ${{NAME}} for a variable."
            if name == NESTED:
                message = (
                    "a variable's name cannot hold another variable, and its braces must close. For a value of each "
                    "team's own, give `env` or `headers` in the team's `servers`; of each user's own, `user_env`. "
                    "For a literal ${, write $${."
                )
            match at:
                case ("servers", key, "args", *_) if _defines(written["servers"][key], name):
                    continue  # the program fills it in itself, as mcp-remote does with its headers
                case ("servers", key, str(setting), *inner):
                    self.problems.setdefault(at[:2], self.document.describe(at, message))
                    own_key = inner[0] if setting == "transport" and inner else setting
                    if own_key not in TEXT_KEYS:  # the reference is no number or boolean, and would stop all
                        written["servers"][key].pop(setting, None)
                case ("teams", _, "servers", _, "env" | "headers", *_):
                    self.problems.setdefault(at[:4], self.document.describe(at, message))
                case _:
                    raise InvalidValue(message, *at)

    def _teams(self, settings: Settings) -> dict[str, TeamConfig]:
        active = {key: server for key, server in settings.active_servers.items() if not self._is_this_gateway(server)}
        everything = TeamConfig().model_copy(update={"servers": dict.fromkeys(active, Grant())})
        teams = {"default": everything} if settings.teams is None else settings.teams
        return {
            name: team.model_copy(
                update={
                    "servers": {key: grant for key, grant in team.servers.items() if key in active},
                    "limits": team.limits.or_else(settings.limits).or_else(DEFAULT_LIMITS),
                }
            )
            for name, team in teams.items()
        }

    def _is_this_gateway(self, server: ServerConfig) -> bool:
        if not server.runs_toolsift:
            return False
        words = [part for word in server.toolsift_args for part in word.split("=", 1)]
        named = [word for flag, word in pairwise(words) if flag in ("-c", "--config")]
        file = next(iter(named), server.env.get("TOOLSIFT_CONFIG"))
        return file is None or os.path.realpath(beside_config(file)) == os.path.realpath(self.path)


class _PolicyLoader(_Loader):
    """Loads a config on a machine that lacks its secrets. Only a variable that decides policy has to be set."""

    def _find_env_file(self, written: dict[str, Any]) -> Path | None:
        with suppress(InvalidValue):
            return super()._find_env_file(written)
        return None

    def _handle_variables(self, variables: Variables, written: dict[str, Any], teams: object) -> None:
        for team in mapping(teams).values():
            mapping(team).pop("tokens", None)
        needed = []
        for at, name in variables.unset:
            if at[0] not in ("servers", "teams", "team_files"):
                written.pop(str(at[0]), None)
            elif at[0] == "servers" and at[2:3] and at[2] in POLICY_KEYS and not is_in_guard(at):
                raise InvalidValue(f"the variable {name} decides policy, and is not set. Set it.", *at)
            elif not (is_in_guard(at) or (at[0] == "teams" and at[2:3] == ("tokens",))):
                needed.append((at, name))
        self._note_unset(replace(variables, unset=needed), written)


def _without_remarks(written: dict[str, Any]) -> dict[str, Any]:
    """Drop entries like `"_comment": "..."` from the servers. People write them because JSON has no comments."""
    if not isinstance(servers := written.get("servers"), dict):
        return written
    remarks = {key for key, value in servers.items() if key.startswith(REMARKS) and not isinstance(value, dict)}
    return written | {"servers": {key: value for key, value in servers.items() if key not in remarks}}


def _defines(server: dict[str, Any], name: str) -> bool:
    return isinstance(env := server.get("env"), dict) and name in env


def describe_fault(fault: ErrorDetails) -> tuple[Where, str]:
    """Return where a validation error is, and how to mend it. The value is left out, since it may be a secret."""
    at = tuple(fault["loc"])
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, InvalidValue):
        return at + cause.at, str(cause)
    if at[-2:-1] == ("configs",) and fault["type"] == "model_type":
        return at, "write the tool's settings, as in {enabled: false}."
    return at, ADVICE.get(fault["type"]) or fault["msg"].replace("Input should", "it should") + "."


def _explain(fault: ErrorDetails, document: Document) -> str:
    at, message = describe_fault(fault)
    variable = f"TOOLSIFT_{'__'.join(map(str, at))}".upper()
    return f"{variable}: {message}" if variable in os.environ else document.describe(at, message)
