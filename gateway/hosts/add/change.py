"""The edits to a config's files that add or remove one server."""

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gateway.config import Config, load_config
from gateway.config.parsing import decode, read_bytes, read_env_file
from gateway.config.team_files import files_in
from gateway.config.variables import escape, referenced_in
from gateway.errors import ConfigError, ToolsiftError
from gateway.hosts.add.new_server import NewServer
from gateway.hosts.files.config_file import ConfigFile
from gateway.hosts.files.host_file import PRIVATE, replace_file
from gateway.util.text import did_you_mean


@dataclass(frozen=True)
class Change:
    """Edited files, in an order of writing that leaves a valid config after each."""

    config: Config
    files: Sequence[ConfigFile]
    env_lines: Sequence[str] = ()

    def save(self) -> None:
        """Write all the files. If one fails, or the result is no valid config, put them all back."""
        written: list[ConfigFile] = []
        try:
            for file, mode in self._writes():
                replace_file(file.path, file.data, file.encoded, mode)
                written.append(file)
            load_config(self.config.path, without_secrets=True)
        except ToolsiftError:
            for file in reversed(written):
                replace_file(file.path, file.encoded, file.data)
            raise

    def _writes(self) -> Iterator[tuple[ConfigFile, int | None]]:
        """Yield each file with its mode, or with None to keep that."""
        if self.env_lines:
            path = env_file_of(self.config)
            data = read_bytes(path) if path.exists() else None
            file = ConfigFile(path, data, decode(data or b"", path)).with_lines(self.env_lines)
            yield file, PRIVATE if data is None else stat.S_IMODE(path.stat().st_mode) & ~stat.S_IRWXO
        for file in self.files:
            yield file, PRIVATE if file.data is None else None


def env_file_of(config: Config) -> Path:
    """Return the config's env file, or where a new one goes."""
    return config.settings.env_file or config.path.with_name(f"{config.path.stem}.env")


def variables_in_file(config: Config) -> dict[str, str]:
    path = env_file_of(config)
    return read_env_file(path) if os.path.exists(path) else {}  # noqa: PTH110 - never raises


def adding(config: Config, server: NewServer, teams: Sequence[str]) -> Change:
    """Plan to add a server, and to give it to these teams."""
    file = ConfigFile.read(config.path)
    if server.needs_env_file and config.settings.env_file is None:
        file = file.with_value(("env_file",), escape(env_file_of(config).name))
    file = file.with_value(("servers", server.key), server.settings)
    team_files = []
    if config.team_folder:
        paths = [path for path in files_in(config.team_folder) if path.stem in teams]
        team_files = [ConfigFile.read(path).with_name(("servers",), server.key) for path in paths]
    elif config.settings.teams is not None:
        for team in teams:
            file = file.with_name(("teams", team, "servers"), server.key)
    return Change(config, [file, *team_files], server.env_lines())


def removing(config: Config, key: str) -> Change:
    """Plan to remove a server, also from every team."""
    if key not in config.settings.servers:
        raise ConfigError(
            f"{config.path}: there is no server `{key}`. {did_you_mean(key, list(config.settings.servers))}"
        )
    teams = teams_with(config, key)
    file = ConfigFile.read(config.path)
    if config.team_folder is None:
        return Change(config, [file.without(("servers", key), *(("teams", team, "servers", key) for team in teams))])
    paths = [path for path in files_in(config.team_folder) if path.stem in teams]
    return Change(
        config, [*(ConfigFile.read(path).without(("servers", key)) for path in paths), file.without(("servers", key))]
    )


def teams_with(config: Config, key: str) -> list[str]:
    return [name for name, team in (config.settings.teams or {}).items() if key in team.servers]


def unused_variables(change: Change) -> list[str]:
    """List the env file's variables that the edited files used before, and that none of the config's use now."""
    before = [decode(file.data or b"", file.path) for file in change.files]
    edited = {file.path for file in change.files}
    folder = change.config.team_folder
    others = [ConfigFile.read(path).text for path in (files_in(folder) if folder else ()) if path not in edited]
    after = [*others, *(file.text for file in change.files)]
    gone = referenced_in("\n".join(before)) - referenced_in("\n".join(after))
    return sorted(gone & variables_in_file(change.config).keys())
