"""Telling when two definitions are the same server."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from gateway.config import Config
from gateway.config.host_files import forwarded_to_container
from gateway.config.models.servers import ServerConfig


def identity(server: ServerConfig) -> str:
    """A text that is equal for two definitions of the same server."""
    headers = sorted((name.lower(), value) for name, value in server.headers.items())
    env = sorted(server.env.items())
    address = (server.openapi, server.base_url) if server.openapi else server.url
    return repr((server.command, server.args, env, named_variables(server), server.cwd, address, headers))


def named_variables(server: ServerConfig) -> list[str]:
    """The variables that a server inherits by name, and that its command line does not already show."""
    named = server.inherit_env if isinstance(server.inherit_env, tuple) else ()
    return sorted(set(named) - set(forwarded_to_container(server.command or "", list(server.args))))


def pair_up(ours: Mapping[str, str], theirs: Mapping[str, str]) -> dict[str, str]:
    """Pair names of equal identity, equal names first. Pairs are one to one: two entries may be two accounts."""
    pairs = {name: name for name in ours if theirs.get(name) == ours[name]}
    unpaired = defaultdict(list)
    for name, its_identity in theirs.items():
        if name not in pairs:
            unpaired[its_identity].append(name)
    for name, its_identity in ours.items():
        if name not in pairs and unpaired[its_identity]:
            pairs[name] = unpaired[its_identity].pop(0)
    return pairs


def project_duplicates(config: Config, team: str) -> dict[str, str]:
    """Map each of the team's project servers that runs the same as a general server to that server's key."""
    servers = {key: config.settings.servers[key] for key in config.teams[team].servers}
    identities = {key: (identity(server), server.inherit_cwd) for key, server in servers.items()}
    general = {identities[key]: key for key in reversed(servers) if not servers[key].projects}
    return {key: general[identities[key]] for key in servers if servers[key].projects and identities[key] in general}


def redundant_servers(config: Config, team: str, known: Collection[str]) -> dict[str, str]:
    """Map each server that would be offered twice to the one that is offered in its place.

    Of a project's server and a general one that run the same, the one that the host had is offered, since its rules
    and approvals name that one. If it had neither, the project's is. If it had both, they may be two accounts.
    """
    redundant = {}
    for of_project, general in project_duplicates(config, team).items():
        if general not in known:
            redundant[general] = of_project
        elif of_project not in known:
            redundant[of_project] = general
    return redundant


def launch_words(server: ServerConfig) -> list[str]:
    """List a server's command and arguments, or its address. Servers with equal lists have the same tools."""
    return [server.command, *server.args] if server.command else [server.url or server.openapi or ""]
