"""Adapting a config to the place in which a host starts the gateway."""

from pathlib import Path

from gateway.config import Config
from gateway.hosts.duplicates import redundant_servers
from gateway.hosts.installation import Installation


def adapt(config: Config, team: str, is_full: bool) -> Config:
    """Adapt a config for stdio: to the current project, and to the rules of the host, if that is known."""
    if installation := Installation.from_environment():
        from gateway.hosts.policy import under_host_rules  # it brings the readers of all hosts' files

        return under_host_rules(config, installation, team, is_full)
    config = config.in_project(Path.cwd())
    return config.without_servers(redundant_servers(config, team, known=()))
