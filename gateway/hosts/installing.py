"""Putting the gateway in place of a host's servers, and the way back."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from gateway.config.hosts import OWN_NAME, Host
from gateway.config.reading import read_bytes
from gateway.config.section import did_you_mean
from gateway.errors import ConfigError, ToolsiftError
from gateway.hosts.additions import outline_of, with_additions
from gateway.hosts.files import MAX_HOST_BYTES, HostFile, HostText, back_up
from gateway.hosts.receipts import Receipt, keep
from gateway.values import Json

Judge = Callable[[Json], dict[str, str]]
"""Of a host's servers, those that must stay, each with the reason."""


@dataclass
class Rewrite:
    host: Host
    file: HostFile
    data: bytes | None
    """What the file is to hold. None removes it."""
    receipt: Receipt | None
    """What is to be remembered afterwards."""
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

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


def install(host: Host, entry: Json, judge: Judge, also: Collection[str] = ()) -> Rewrite:
    file = HostFile.read(host.file, host.section)
    content, earlier = file.content, Receipt.of(host)
    servers, receipt = content.servers, earlier or Receipt()
    for name in set(also) - servers.keys() - receipt.taken.keys():
        raise ConfigError(f"{host.title} has no server `{name}`. {did_you_mean(name, list(servers))}")
    reasons = judge(receipt.all_servers(content))
    others = [name for name in servers if name != OWN_NAME]
    kept = {name: reasons[name] for name in others if name in reasons and name not in also}
    removed = [name for name in others if name not in kept]
    present = content.typed(OWN_NAME) if OWN_NAME in servers else None
    whole, unfit = with_additions(entry, present, receipt.ours)
    # An entry of our name that we did not write is the user's, and comes back like the others.
    taken = removed + [OWN_NAME] * (OWN_NAME in servers and earlier is None)
    receipt.taken |= {name: content.source_of(name) for name in taken}
    is_current = earlier is not None and whole == present
    content = (
        content.without(*removed) if is_current else content.without(*removed, OWN_NAME).with_entry(OWN_NAME, whole)
    )
    _check(content, {name: servers[name] for name in kept})
    data = file.encode(content) if content.text != file.content.text else file.data
    receipt.written = _hash(data) if earlier is None or earlier.written == _hash(file.data) else None
    receipt.ours = outline_of(entry)
    notes = [f"What you added under `{key}` of {OWN_NAME} was for another address, and is left out." for key in unfit]
    return Rewrite(host, file, data, receipt, [] if is_current else [OWN_NAME], removed, kept, notes)


def undo(host: Host) -> Rewrite:
    file = HostFile.read(host.file, host.section)
    content, receipt = file.content, Receipt.of(host) or Receipt()
    removed = [OWN_NAME] if OWN_NAME in content.servers and Receipt.of(host) else []
    content = content.without(*removed)
    kept = {name: "it was added again since" for name in receipt.taken if name in content.servers}
    content = content.with_sources(receipt.missing_from(content))
    _check(content, {name: server for name, server in file.content.servers.items() if name != OWN_NAME})
    data = file.encode(content) if content.text != file.content.text else file.data
    if receipt.written == _hash(file.data) and (receipt.backup is None or Path(receipt.backup).exists()):
        data = read_bytes(Path(receipt.backup), MAX_HOST_BYTES) if receipt.backup else None  # byte for byte
    if OWN_NAME in file.content.servers and not removed:
        kept[OWN_NAME] = "there is no record that `toolsift install` wrote it"
    return Rewrite(host, file, data, None, [name for name in receipt.taken if name not in kept], removed, kept)


def _check(content: HostText, untouched: Json) -> None:
    if any(content.servers.get(name) != server for name, server in untouched.items()):
        raise ToolsiftError(f"{content.path} cannot be edited safely, and was left alone. Edit it by hand.")


def _hash(data: bytes | None) -> str:
    return hashlib.sha256(data or b"").hexdigest()
