"""The server that `add` is asked for: its settings, with its secrets moved into variables."""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from gateway.config.loading import describe_fault
from gateway.config.models.servers import ServerConfig
from gateway.config.variables import escape, referenced_in
from gateway.errors import ConfigError
from gateway.hosts.add.server_json import Input
from gateway.hosts.convert import variable_name
from gateway.hosts.init.secret_extractor import SecretExtractor
from gateway.util.values import Json

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)


class NewServer:
    def __init__(self, key: str, in_env_file: Mapping[str, str], ask: Callable[[str, Input], str | None]) -> None:
        """`ask` gets a required value from the user. It returns None if there is nobody to ask."""
        self.key = key
        self.settings: Json = {}
        self.missing: list[str] = []
        """The variables that the user has yet to set."""
        self.user_env: list[str] = []
        self._in_env_file = in_env_file
        self._ask = ask
        self._extractor = SecretExtractor({**in_env_file, **os.environ})

    @property
    def secrets(self) -> dict[str, str]:
        return self._extractor.values

    @property
    def needs_env_file(self) -> bool:
        return bool(self.secrets or self.missing)

    def env_lines(self) -> list[str]:
        """Write the lines that the env file lacks."""
        lines = [line for line in self._extractor.env_lines() if line.partition("=")[0] not in self._in_env_file]
        return [*lines, *(f"# {name}=" for name in self.missing)]

    def resolve(self, name: str, wanted: Input, value: str | None) -> str:
        """Return the config's text for an input of a `server.json`."""
        if name in self.user_env:
            return ""
        variable = variable_name(self.key, name)
        if value is None and (variable in self._in_env_file or variable in os.environ):
            return f"${{{variable}}}"
        if value is None and (answer := self._ask(name, wanted)):
            value = escape(answer)
        if value is None:
            self.missing = list(dict.fromkeys([*self.missing, variable]))
            return f"${{{variable}}}"
        return self._extractor.store(value, variable) if wanted.is_secret and not referenced_in(value) else value

    def define(self, settings: Json) -> None:
        """Check the settings, and take them with references in place of their secrets."""
        settings["env"] = {name: text for name, text in settings.get("env", {}).items() if name not in self.user_env}
        settings = {key: value for key, value in (settings | {"user_env": self.user_env}).items() if value}
        try:
            server = ServerConfig.model_validate(settings)
        except ValidationError as error:
            at, message = describe_fault(error.errors()[0])
            raise ConfigError(f"{'.'.join(map(str, ('servers', self.key, *at)))}: {message}") from None
        settings |= self._extractor.extract(self.key, server)
        self.settings = {key: value for key, value in settings.items() if value}


def command_settings(words: Sequence[str], config_folder: Path) -> Json:
    """Read a command line, with any `NAME=value` before it. Relative paths in it keep their meaning."""
    if len(words) == 1 and " " in words[0] and not os.path.exists(words[0]):  # noqa: PTH110 - never raises
        words = _split(words[0])
    env = {}
    while words and (assignment := ASSIGNMENT.fullmatch(words[0])):
        env[assignment[1]] = assignment[2]
        words = words[1:]
    if not (words and words[0]):
        raise ConfigError("Give the server's command, as in `toolsift add time -- uvx mcp-server-time`.")
    command, *args = words
    paths = [arg.rpartition("=")[2] for arg in args]
    names_file_here = any(os.path.exists(path) and not os.path.isabs(path) for path in paths)  # noqa: PTH110, PTH117
    if Path(command).name != command and os.path.exists(command):  # noqa: PTH110
        command = escape(str(Path(command).absolute()))
    settings: Json = {"command": command, "args": args, "env": env}
    if names_file_here and Path.cwd() != config_folder.resolve():
        settings["cwd"] = escape(str(Path.cwd()))
    return settings


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line, posix=os.name != "nt")
    except ValueError:
        raise ConfigError("The command has a quote that is not closed.") from None
