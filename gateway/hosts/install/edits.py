"""Editing a host's files to put the gateway in place of its servers, and the way back."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gateway.config.hosts import OWN_NAME, Host
from gateway.config.parsing import read_bytes
from gateway.errors import ConfigError, ToolsiftError
from gateway.hosts.files.host_file import MAX_HOST_BYTES, HostFile, HostText, back_up, in_scope
from gateway.hosts.files.json_editor import JsonEditor, names_in
from gateway.hosts.install.additions import outline_of, with_additions
from gateway.hosts.install.inventory import Inventory
from gateway.hosts.install.matching import Match
from gateway.hosts.install.new_names import all_restrictions
from gateway.hosts.install.planning import Plan
from gateway.hosts.records import InstallRecord, back_up_record, save_record
from gateway.util.values import Json, mapping

_ALLOW_LIST = ("permissions", "allow")


class EntryName(NamedTuple):
    name: str
    scope: str = ""
    """The project whose list has the entry, or "" for the user's list."""

    def __str__(self) -> str:
        return f"{self.name} of {self.scope}" if self.scope else self.name


@dataclass
class HostEdit:
    """A change to a host's files that has not been written yet."""

    host: Host
    file: HostFile
    data: bytes | None
    """What the file is to hold. None removes it."""
    record: InstallRecord | None
    """What is to be remembered afterwards."""
    settings: list[tuple[HostFile, bytes]] = field(default_factory=list)
    """The settings files whose allow lists change, each with what it is to hold."""
    added: list[EntryName] = field(default_factory=list)
    removed: list[EntryName] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """Why each of the other servers stays."""
    gained: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    entry: Json | None = None
    """Our entry as it may be shown, without a token."""
    holds_token: bool = False
    leaves_entries: bool = False
    """Whether the record that is deleted has entries which could not be put back."""

    @property
    def is_needed(self) -> bool:
        return self.data != self.file.data or bool(self.settings)

    @property
    def allow_rules(self) -> dict[str, list[str]]:
        """The allow rules of ours that each settings file has afterwards."""
        return self.record.allow_rules if self.record else {}

    def apply(self) -> Path | None:
        """Write the change, and return the backup.

        The record is saved before the files and dropped after them, so a crash loses nothing.
        """
        backup = None
        earlier = InstallRecord.load(self.host)
        if self.data != self.file.data:
            backup = None if self.file.data is None else back_up(self.file.path)
            if self.record and backup and not earlier:
                self.record.backup = str(backup)
            save_record(self.host, self.record or earlier)
            try:
                self.file.replace(self.data, self.holds_token)
            except ToolsiftError:
                save_record(self.host, earlier)
                raise
        if self.record:
            save_record(self.host, self.record)
        for file, data in self.settings:
            file.replace(data)
        if self.leaves_entries:
            self.notes.append(f"What was not put back is under `taken_in_projects` in {back_up_record(self.host)}.")
        if self.record is None:
            save_record(self.host, None)
        return backup


def install(host: Host, file: HostFile, record: InstallRecord, entry: Json, plan: Plan) -> HostEdit:
    """Carry the plan out on the file's text, and bring the record up to date."""
    is_first = InstallRecord.load(host) is None
    change = HostEdit(host, file, None, record, gained=plan.gained, notes=list(plan.notes), entry=entry)
    content = file.content
    for scope in dict.fromkeys(match.listed.scope for match in plan.matches if match.listed.scope is not None):
        matches = [match for match in plan.matches if match.listed.scope == scope]
        content = _move_servers(in_scope(content, host, scope), matches, record, scope, change)
    for match in plan.matches:
        is_of_interest = match.key or match.listed.project == Path.cwd()
        if match.listed.scope is None and match.reason and is_of_interest:
            change.kept.setdefault(match.name, match.reason)
    content = in_scope(content, host, "")
    present = content.typed(OWN_NAME) if OWN_NAME in content.servers else None
    if present is not None and is_first:  # the user wrote it, so it comes back like the others
        record.taken[OWN_NAME] = content.source_of(OWN_NAME)
    whole, unfit = with_additions(entry, present, record.ours, host.entry_defaults)
    if is_first or whole != present:
        before = content
        content = before.without(OWN_NAME).with_entry(OWN_NAME, whole)
        _check_others_unchanged(before, content, [OWN_NAME])
        change.added.insert(0, EntryName(OWN_NAME))
    for key in unfit:
        change.notes.append(f"What you added under `{key}` of {OWN_NAME} was for another address, and is left out.")
    change.data = file.encode(content) if content.text != file.content.text else file.data
    # A first install that changes nothing makes no backup, which `undo` must not take for "there was no file".
    is_restorable = change.data != file.data if is_first else record.written == _hash(file.data)
    record.written = _hash(change.data) if is_restorable else None
    record.ours = outline_of(entry, host.entry_defaults)
    _set_allow_rules(change, record, plan.allow_rules)
    return change


def undo(host: Host) -> HostEdit:
    """Prepare the edit that takes our entry out and puts the servers back."""
    file = HostFile.read(host.file, host.section)
    record = InstallRecord.load(host)
    change = HostEdit(host, file, file.data, None)
    content = file.content
    if record is None:
        if OWN_NAME in content.servers:
            change.kept[OWN_NAME] = "there is no record that `toolsift install` wrote it"
        return change
    for restriction in all_restrictions(Inventory(host, file, record, projects=())):
        change.notes.append(f"The servers escape {restriction}, which uses toolsift's names. Write it for theirs too.")
    if OWN_NAME in content.servers:
        change.removed.append(EntryName(OWN_NAME))
        content = content.without(OWN_NAME)
        _check_others_unchanged(file.content, content, [OWN_NAME])
    for scope, taken in {"": record.taken, **record.taken_in_projects}.items():
        if scope and scope not in file.projects(host):
            change.notes += [f"{name} was not put back: {host.title} has forgotten {scope}." for name in taken]
            change.leaves_entries |= bool(taken)
            continue
        before = in_scope(content, host, scope)
        missing = record.missing_from(before, scope)
        content = before.with_sources(missing)
        _check_others_unchanged(before, content, missing)
        change.added += [EntryName(name, scope) for name in missing]
        change.kept |= {name: "it was added again since" for name in taken if name not in missing}
    if record.written == _hash(file.data) and (record.backup is None or Path(record.backup).exists()):
        change.data = read_bytes(Path(record.backup), MAX_HOST_BYTES) if record.backup else None  # byte for byte
    elif content.text != file.content.text:
        change.data = file.encode(content)
    _set_allow_rules(change, record, {})
    return change


def _move_servers(
    content: HostText, matches: list[Match], record: InstallRecord, scope: str, change: HostEdit
) -> HostText:
    """Take one list's servers out, and put back those that must return."""
    taken = record.taken_from(scope)
    returning = {}
    leaving = []
    for match in matches:
        is_present = match.name in content.servers
        if match.reason is None and is_present:
            leaving.append(match.name)
            taken[match.name] = content.source_of(match.name)
        elif match.reason and (is_present or match.must_return):
            change.kept[str(EntryName(match.name, scope))] = match.reason
            if not is_present:
                returning[match.name] = taken.pop(match.name)
    edited = content.without(*leaving).with_sources(returning)
    _check_others_unchanged(content, edited, [*leaving, *returning])
    change.removed += [EntryName(name, scope) for name in leaving]
    change.added += [EntryName(name, scope) for name in returning]
    return edited


def _set_allow_rules(change: HostEdit, record: InstallRecord, wanted: dict[Path, list[str]]) -> None:
    """Replace the allow rules that an earlier `install` added by these, and note them in the record."""
    earlier = record.allow_rules
    record.allow_rules = {}
    for path in filter(os.path.exists, dict.fromkeys([*map(Path, earlier), *wanted])):
        old = earlier.get(str(path), [])
        try:
            file = HostFile.read(path, "permissions")
            assert isinstance(file.content, JsonEditor)
            content = file.content.without_items(old, *_ALLOW_LIST)
        except ConfigError as error:  # the servers are moved all the same
            change.notes.append(f"The allow rules for {OWN_NAME} were left as they are. {error}")
            record.allow_rules[str(path)] = old
            continue
        present = names_in(mapping(content.parse_whole().get("permissions")).get("allow"))
        if new := [rule for rule in wanted.get(path, ()) if rule not in present]:
            content = content.with_items(new, *_ALLOW_LIST)
            record.allow_rules[str(path)] = new
        if content.text != file.content.text:
            change.settings.append((file, file.encode(content)))


def _check_others_unchanged(before: HostText, after: HostText, edited: Collection[str]) -> None:
    """Refuse an edit that has changed any other server."""
    if any(after.servers.get(name) != server for name, server in before.servers.items() if name not in edited):
        raise ToolsiftError(f"{before.path} cannot be edited safely, and was left alone. Edit it by hand.")


def _hash(data: bytes | None) -> str:
    return hashlib.sha256(data or b"").hexdigest()
