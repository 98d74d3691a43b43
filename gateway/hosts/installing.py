"""Putting the gateway in place of a host's servers, and the way back."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from gateway.config import Caller, Config
from gateway.config.loading import environment_of
from gateway.config.reading import read_bytes
from gateway.config.section import did_you_mean
from gateway.config.variables import Variables
from gateway.errors import ConfigError, ToolsiftError
from gateway.hosts.entries import LAUNCH_KEYS, OWN_NAME, CannotCarry, convert, identity, is_toolsift
from gateway.hosts.files import MAX_HOST_BYTES, HostFile, HostText, back_up
from gateway.hosts.known import Host
from gateway.hosts.receipts import Receipt, keep
from gateway.values import Json

Judge = Callable[[str, object], str | None]
"""Says why a host's server must stay, or None if the gateway fronts it."""


@dataclass
class Change:
    host: Host
    file: HostFile
    data: bytes | None
    """What the file is to hold. None removes it."""
    receipt: Receipt | None
    """What is to be remembered afterwards."""
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)

    @property
    def is_needed(self) -> bool:
        return self.data != self.file.data

    def apply(self, is_secret: bool = False) -> Path | None:
        """Returns the backup. The receipt is saved before the file and dropped after it, so a crash loses nothing."""
        backup, earlier = None, Receipt.of(self.host)
        if self.is_needed:
            backup = None if self.file.data is None else back_up(self.file.path)
            if self.receipt and backup and not earlier:
                self.receipt.backup = str(backup)
            keep(self.host, self.receipt or earlier)
            try:
                self.file.replace(self.data, is_secret)
            except ToolsiftError:
                keep(self.host, earlier)
                raise
        if self.receipt is None:
            keep(self.host, None)
        return backup


def install(host: Host, entry: Json, judge: Judge, also: Collection[str] = ()) -> Change:
    file = HostFile.read(host.file, host.section)
    content, earlier = file.content, Receipt.of(host)
    servers, receipt = content.servers, earlier or Receipt()
    for name in set(also) - servers.keys() - receipt.taken.keys():
        raise ConfigError(f"{host.title} has no server `{name}`. {did_you_mean(name, list(servers))}")
    reasons = {name: None if name in also else judge(name, servers[name]) for name in servers if name != OWN_NAME}
    removed = [name for name, reason in reasons.items() if reason is None]
    # An entry of our name that we did not write is the user's, and comes back like the others.
    for name in removed + [OWN_NAME] * (OWN_NAME in servers and earlier is None):
        receipt.taken[name] = file.content.source_of(name)
        content = content.without(name)
    entry = _with_users_variables(entry, content.servers.get(OWN_NAME))
    is_current = _holds(content, entry)
    if not is_current:
        content = (content.without(OWN_NAME) if OWN_NAME in content.servers else content).with_entry(OWN_NAME, entry)
    _check(content, {name: servers[name] for name, reason in reasons.items() if reason})
    data = file.encode(content) if content.text != file.content.text else file.data
    receipt.written = _hash(data) if earlier is None or earlier.written == _hash(file.data) else None
    kept = {name: reason for name, reason in reasons.items() if reason}
    return Change(host, file, data, receipt, [] if is_current else [OWN_NAME], removed, kept)


def undo(host: Host) -> Change:
    file = HostFile.read(host.file, host.section)
    content, receipt = file.content, Receipt.of(host) or Receipt()
    removed = [OWN_NAME] if OWN_NAME in content.servers and Receipt.of(host) else []
    if removed:
        content = content.without(OWN_NAME)
    kept = {name: "it was added again since" for name in receipt.taken if name in content.servers}
    content = receipt.put_back(content)
    _check(content, {name: server for name, server in file.content.servers.items() if name != OWN_NAME})
    data = file.encode(content) if content.text != file.content.text else file.data
    if receipt.written == _hash(file.data) and (receipt.backup is None or Path(receipt.backup).exists()):
        data = read_bytes(Path(receipt.backup), MAX_HOST_BYTES) if receipt.backup else None  # byte for byte
    if OWN_NAME in file.content.servers and not removed:
        kept[OWN_NAME] = "there is no record that `toolsift install` wrote it"
    return Change(host, file, data, None, [name for name in receipt.taken if name not in kept], removed, kept)


def fronted_by(config: Config, team: str, host: Host) -> Judge:
    """By what a server runs, not by its name: two servers called `files` may open different folders."""
    variables = Variables(environment_of(config.path))
    granted = {identity(config.settings.servers[key]): key for key in config.teams[team].servers}

    def judge(name: str, written: object) -> str | None:
        if is_toolsift(name, written):
            return "it runs toolsift too, so you may want to remove it"
        try:
            server = convert(name, written, host).server
        except CannotCarry as reason:
            return str(reason)
        if server.disabled:
            return "it is disabled"
        given = server.model_dump(include=set(LAUNCH_KEYS)) | {"args": list(server.args)}
        filled = variables.expand(given)
        key = granted.get(identity(server.model_copy(update=filled | {"args": tuple(filled["args"])})))
        if key is None:
            differs = "the gateway's server of that name differs; --take takes it out all the same"
            return differs if name in config.teams[team].servers else f"{config.path.name} does not run it"
        problem = config.launch(key, Caller(team)).problem
        return problem and f"the gateway cannot start it yet. {problem.rstrip('.')}"

    return judge


def _with_users_variables(entry: Json, present: object) -> Json:
    """Someone may have added a token to our entry's `env`."""
    match entry, present:
        case {"args": ["serve", *_], "env": ours}, {"args": ["serve", *_], "env": dict(theirs)}:
            return entry | {"env": theirs | ours}
    return entry


def _holds(content: HostText, entry: Json) -> bool:
    """Whether our entry is there already. Keys that the host or the user has added to it do not count."""
    present = content.servers.get(OWN_NAME)
    wanted = replace(content, text="").with_entry(OWN_NAME, entry).servers[OWN_NAME]
    keys = (*wanted, "headers", "bearer_token_env_var")
    return isinstance(present, dict) and all(present.get(key) == wanted.get(key) for key in keys)


def _check(content: HostText, untouched: Json) -> None:
    if any(content.servers.get(name) != server for name, server in untouched.items()):
        raise ToolsiftError(f"{content.path} cannot be edited safely, and was left alone. Edit it by hand.")


def _hash(data: bytes | None) -> str:
    return hashlib.sha256(data or b"").hexdigest()
