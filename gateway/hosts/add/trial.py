"""The config in which a new server is tried before it is added."""

import os
from contextlib import suppress
from dataclasses import replace

from gateway.config import Config, load_config
from gateway.errors import ConfigError
from gateway.hosts.add.new_server import NewServer


def trial_config(config: Config, server: NewServer) -> Config:
    """Make the config for a trial: the real one, whose secrets stay hidden from the server, with one team for it."""
    os.environ.update(server.secrets)
    team = {"servers": [server.key]}
    servers = dict(config.written.get("servers") or {}) | {server.key: server.settings}
    content = {**config.written, "servers": servers, "teams": {"default": team}}
    trial = load_config(config.path, content, without_secrets=True)
    with suppress(ConfigError):  # where all of it loads, its token files are hidden too
        config = load_config(config.path)
    return replace(
        trial.for_http(),
        files=config.files,
        team_folder=config.team_folder,
        written=config.written,
        has_file=True,  # also if it is yet to be written, so that the file gets the trial's data
        has_issued_tokens=config.has_credentials or config.settings.teams is not None,
    )
