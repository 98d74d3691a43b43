"""Which of a host's servers the gateway can stand in for."""

from gateway.config import Caller, Config
from gateway.config.hosts import Host
from gateway.config.loading import environment_of
from gateway.config.variables import Variables
from gateway.errors import ConfigError
from gateway.hosts.denials import deny_rules
from gateway.hosts.entries import LAUNCH_KEYS, CannotCarry, Entry, convert, identity, is_toolsift, paired
from gateway.values import Json


class Fronting:
    """By what a server runs, not by its name: two servers called `files` may open different folders."""

    def __init__(self, config: Config, team: str, host: Host, only: str | None = None) -> None:
        """`only` is the key or prefix of a server, if the host is to reach no other."""
        self._config, self._team, self._host = config, team, host
        self._variables = Variables(environment_of(config.path))
        self._rules = deny_rules(host)
        self._only, keys = only, list(config.teams[team].servers)
        if only:
            keys = [only] if only in keys else [key for key in keys if config.settings.prefix(key) == only]
            if not keys:
                raise ConfigError(f"The address names the server {only!r}, but the team `{team}` has no such server.")
        self._granted = {key: identity(config.settings.servers[key]) for key in keys}

    def reasons_to_stay(self, servers: Json) -> dict[str, str]:
        """The servers that it does not name can be taken out."""
        reasons, entries = {}, {}
        for name, written in servers.items():
            try:
                entries[name] = self._entry(name, written)
            except CannotCarry as reason:
                reasons[name] = str(reason)
        keys = paired({name: identity(entry.server) for name, entry in entries.items()}, self._granted)
        for name, entry in entries.items():
            if fault := self._fault(entry, keys[name]) if name in keys else self._why_unpaired(entry):
                reasons[name] = fault
        return reasons

    def _entry(self, name: str, written: object) -> Entry:
        """With its variables filled in, as the config's are."""
        if is_toolsift(name, written):
            raise CannotCarry("it runs toolsift too, so you may want to remove it")
        entry = convert(name, written, self._host, self._rules)
        if entry.server.disabled:
            raise CannotCarry("it is disabled")
        given = entry.server.model_dump(include=set(LAUNCH_KEYS)) | {"args": list(entry.server.args)}
        filled = self._variables.expand(given)
        entry.server = entry.server.model_copy(update=filled | {"args": tuple(filled["args"])})
        return entry

    def _why_unpaired(self, entry: Entry) -> str:
        if identity(entry.server) in self._granted.values():
            return "the gateway runs its like in place of another entry; --take takes it out all the same"
        if entry.name in self._granted:
            return "the gateway's server of that name differs; --take takes it out all the same"
        return f"the address serves only `{self._only}`" if self._only else f"{self._config.path.name} does not run it"

    def _fault(self, entry: Entry, key: str) -> str | None:
        config = self._config
        layers = config.settings.servers[key], config.teams[self._team].servers[key]
        if unmet := entry.denials.unmet_by(layers, config.settings.prefix(key)):
            tools = ", ".join("tools that it does not name" if name == "*" else f"`{name}`" for name in unmet)
            return (
                f"{self._host.title} denies {tools}, but the gateway does not. "
                f"Deny the same under `{key}` in {config.path.name}, and install again"
            )
        problem = config.launch(key, Caller(self._team)).problem
        return problem and f"the gateway cannot start it yet. {problem.rstrip('.')}"
