"""From a file to a `Config`, or to an error that names the file, the line and the fix."""

import os
from io import StringIO
from itertools import pairwise
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from platformdirs import user_config_path
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import SettingsError

from gateway.config import team_files
from gateway.config.document import Document, Where, read_text
from gateway.config.resolved import Config
from gateway.config.secrets import secrets_of
from gateway.config.section import Mistake, config_folder
from gateway.config.servers import ServerConfig
from gateway.config.settings import Settings
from gateway.config.teams import DEFAULT_LIMITS, Grant, TeamConfig
from gateway.config.variables import Variables
from gateway.errors import ConfigError

ADVICE = {
    "tuple_type": "write a list, as in [first, second].",
    "dict_type": "write `key: value` pairs, indented under this key.",
    "model_type": "write `key: value` pairs, indented under this key.",
    "string_type": "write one piece of text. Put it in quotes if it has brackets or a colon.",
    "bool_parsing": "write true or false.",
    "float_parsing": "write a plain number, without a unit.",
    "int_parsing": "write a whole number, without a unit.",
}


def config_path(given: str | Path | None = None) -> Path:
    """Never the current folder unasked: a config runs commands, and the folder may be a stranger's clone."""
    chosen = given or os.environ.get("TOOLSIFT_CONFIG") or user_config_path("toolsift", False) / "toolsift.yaml"
    return Path(chosen).expanduser().absolute()


def load_config(given: str | Path | None = None, content: dict[str, Any] | None = None) -> Config:
    """Read the config file, or take `content` as if the file held it."""
    path = config_path(given)
    if content is None and not path.exists():
        raise ConfigError(f"There is no config at {path}. Name one with -c FILE, or make one with `toolsift init`.")
    document = Document({(): str(path)})
    token = config_folder.set(path.parent)
    try:
        return _Loader(path, document).load(document.read(path) if content is None else content)
    except Mistake as mistake:
        raise document.error(mistake.at, str(mistake)) from None
    except ValidationError as error:
        raise ConfigError("\n".join(_explain(fault, document) for fault in error.errors()[:10])) from None
    except SettingsError as error:
        raise ConfigError(f"A TOOLSIFT_ variable names a whole section ({error}). Set one key of it.") from None
    finally:
        config_folder.reset(token)


class _Loader:
    def __init__(self, path: Path, document: Document) -> None:
        self.path, self.document = path, document
        self.files = [path]

    def load(self, content: dict[str, Any]) -> Config:
        written = Settings.own_part(content)
        variables = Variables(self._environment(written.get("env_file")))
        written = variables.expand(written)
        # An empty section means no team. Read as left out, it would give everything to `default`.
        teams = (written.pop("teams") or {}) if "teams" in written else None
        self._check_variables(variables)
        if isinstance(teams, str):
            settings = self._with_team_files(written, self.path.parent / Path(teams).expanduser(), variables)
        else:
            settings = Settings(**written, teams=teams)
        problems = self._check_variables(variables)
        resolved = self._teams(settings)
        self.files += [token.file for team in resolved.values() for token in team.tokens if token.file]
        secrets = secrets_of(settings, variables.used)
        return Config(self.path, settings, resolved, problems, secrets, tuple(self.files))

    def _environment(self, env_file: Any) -> dict[str, str]:
        values = {"userHome": str(Path.home())}
        if isinstance(env_file, str):
            self.files.append(path := self.path.parent / Path(Variables(os.environ).expand(env_file)).expanduser())
            lines = dotenv_values(stream=StringIO(read_text(path)), interpolate=False)
            values |= {name: value for name, value in lines.items() if value is not None}
        return values | os.environ

    def _with_team_files(self, written: dict[str, Any], folder: Path, variables: Variables) -> Settings:
        if not folder.is_dir():
            raise Mistake(f"there is no folder {folder}. Name a folder of <team>.yaml files, or list teams.", "teams")
        operator, files = Settings(**written), team_files.files_in(folder)
        self.files += [folder, *files]
        teams: dict[str, Any] = {}
        for file in files:
            if file.stem in teams:
                raise ConfigError(f"{file}: the team `{file.stem}` has two files. Keep one.")
            teams[file.stem] = team_files.read_team(file, operator, self.document, variables)
        settings = Settings(**written, teams=teams)
        confined = {name: team_files.confine(name, team, operator) for name, team in (settings.teams or {}).items()}
        return settings.model_copy(update={"teams": confined})

    def _check_variables(self, variables: Variables) -> dict[Where, str]:
        """An unset variable keeps its server off. Anywhere else it stops the start."""
        problems = {}
        for at, name in variables.unset.items():
            message = f"the variable {name} is not set. Set it, or give a default as ${{{name}:-value}}."
            match at:
                case ("servers", _, _, *_):
                    problems[at[:2]] = self.document.describe(at, message)
                case ("teams", _, "servers", _, "env" | "headers", *_):
                    problems[at[:4]] = self.document.describe(at, message)
                case _:
                    raise Mistake(message, *at)
        return problems

    def _teams(self, settings: Settings) -> dict[str, TeamConfig]:
        active = {key: server for key, server in settings.active_servers.items() if not self._is_this_gateway(server)}
        everything = TeamConfig().model_copy(update={"servers": dict.fromkeys(active, Grant())})
        return {
            name: team.model_copy(
                update={
                    "servers": {key: grant for key, grant in team.servers.items() if key in active},
                    "limits": team.limits.or_else(settings.limits).or_else(DEFAULT_LIMITS),
                }
            )
            for name, team in ({"default": everything} if settings.teams is None else settings.teams).items()
        }

    def _is_this_gateway(self, server: ServerConfig) -> bool:
        if not server.runs_toolsift:
            return False
        words = [part for word in server.args for part in word.split("=", 1)]
        named = [word for flag, word in pairwise(words) if flag in ("-c", "--config")]
        file = next(iter(named), server.env.get("TOOLSIFT_CONFIG"))
        return file is None or (self.path.parent / Path(file).expanduser()).resolve() == self.path.resolve()


def _explain(fault: ErrorDetails, document: Document) -> str:
    """Never with the value itself, which may be a secret."""
    at, cause = tuple(fault["loc"]), fault.get("ctx", {}).get("error")
    if isinstance(cause, Mistake):
        at, message = at + cause.at, str(cause)
    else:
        message = ADVICE.get(fault["type"]) or fault["msg"].replace("Input should", "it should") + "."
    variable = f"TOOLSIFT_{'__'.join(map(str, at))}".upper()
    return f"{variable}: {message}" if variable in os.environ else document.describe(at, message)
