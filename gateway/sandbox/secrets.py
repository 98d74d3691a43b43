"""Finds where the gateway's secrets lie on disk, and chooses what to hide from a server.

A hidden folder stays hidden whatever happens in it. A hidden file comes back when it is replaced, and must then be
hidden again. So a folder that holds only secrets is hidden whole, unless the server needs it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from gateway.config import Config
from gateway.state import STATE_FILES

COPY = re.compile(
    r"(?P<original>.+?)(?:~|#|-wal|-shm|-journal|___jb_\w+___"
    r"|\.(?:sw[a-p]|bak|backup|old|orig|new|tmp|save|toolsift-|\d{4})(?P<serial>[\d_.~-].*)?)"
)
"""The names that editors, SQLite and the audit log give to a file's copies and companions."""
MAX_LINKS = 40


@dataclass(frozen=True)
class Locations:
    """Where a config says that its secrets are."""

    files: tuple[Path, ...]
    folders: tuple[Path, ...]
    """The gateway's own folders. Where a server needs one, only the `files` in it are hidden."""
    listed: tuple[Path, ...]
    """The operator's `hidden_paths`."""

    @classmethod
    def of(cls, config: Config, state_dir: Path) -> "Locations":
        settings = config.settings
        folders = [state_dir, config.team_folder] if config.team_folder else [state_dir]
        files = [file for file in config.files if file != config.team_folder and file not in config.visible_files]
        if not config.has_file:
            files.remove(config.path)
        certificates = [server.tls for server in settings.servers.values() if server.tls]
        files += filter(None, (tls.key_file or tls.cert_file for tls in certificates))
        files += [state_dir / name for name in STATE_FILES]
        files.append(settings.audit.file or state_dir / "audit.jsonl")
        url = urlsplit(settings.state.url.get_secret_value() if settings.state.url else "")
        if url.scheme == "unix":
            files.append(Path(unquote(url.path)))
        files = [file for file in files if not _is_device_or_stream(file)]
        return cls(tuple(files), tuple(folders), settings.hidden_paths)


@dataclass(frozen=True)
class Needs:
    """The paths that a server is known to use, without links."""

    folders: frozenset[Path]
    """Where any program may make files: its working, home and temporary folders."""
    named: frozenset[Path]
    """What its command line, its `env` and its `sandbox` name."""


class Secrets:
    """The secrets on disk at one moment."""

    def __init__(self, locations: Locations) -> None:
        self.names = defaultdict[Path, set[str]](set)
        """By folder, the entries that are secrets or lead to one. If one of them changes, this is out of date."""
        self._file_names = defaultdict[Path, set[str]](set)
        self._own_folders = {self._resolve(folder) for folder in locations.folders}
        self._always = {self._resolve(path) for path in locations.listed}
        for file in locations.files:
            self._always.add(real := self._resolve(file))
            self._file_names[real.parent].add(real.name)
            self._file_names[self._resolve(file.parent)].add(file.name)
        self._folders_of_secrets: set[Path] = set()
        for folder in self._file_names:
            self._look_into(folder)
        self._always = set(filter(os.path.lexists, self._always))
        self._choices: dict[frozenset[Path], list[Path]] = {}
        """The result of `hidden_from`, by the folders that are hidden whole. Most servers share one."""
        steps = {folder / name for folder, names in self.names.items() for name in names}
        self.pinned = sorted(map(str, steps - self._always))
        """Each path on the way to a secret, parents first."""

    def hidden_from(self, needs: Needs) -> list[Path]:
        """List the files and folders to hide from a server. None of them is inside another."""
        used = needs.folders | needs.named
        around = {parent for path in used for parent in path.parents}
        whole = self._own_folders - needs.folders - around
        for folder in self._folders_of_secrets:
            if (folder not in used and folder not in around) or not os.access(folder, os.W_OK):
                whole.add(folder)
        choice = frozenset(whole)
        if choice not in self._choices:
            hidden = self._always | whole
            self._choices[choice] = sorted(path for path in hidden if hidden.isdisjoint(path.parents))
        return self._choices[choice]

    def is_changed_by(self, folder: Path, name: str) -> bool:
        """Whether a new entry of a folder must be hidden at once. Numbered copies wait, since they are countless."""
        copy = COPY.fullmatch(name)
        is_copy = copy is not None and not copy["serial"] and _is_copy(name, self._file_names.get(folder, ()))
        return is_copy or name in self.names.get(folder, ())

    def _look_into(self, folder: Path) -> None:
        names = self._file_names[folder]
        with suppress(OSError):
            entries = {entry.name for entry in folder.iterdir()}
            copies = {entry for entry in entries if _is_copy(entry, names)}
            self._always |= {folder / copy for copy in copies if not (folder / copy).is_dir()}
            others = [entry for entry in entries - copies - names if not entry.startswith("..")]  # the kubelet's own
            if entries & names and not others:
                self._folders_of_secrets.add(folder)

    def _resolve(self, path: Path) -> Path:
        """Follow a path's links, and note each entry on the way."""
        real = Path("/")
        ahead = list(path.absolute().parts[1:])
        links = 0
        while ahead:
            name = ahead.pop(0)
            if name == "..":
                real = real.parent
                continue
            self.names[real].add(name)
            real /= name
            if links < MAX_LINKS and (target := _target_of(real)):
                links += 1
                ahead[:0] = target.relative_to(target.anchor).parts
                real = Path("/") if target.is_absolute() else real.parent
        return real


def everything_but(hidden: Collection[Path], within: Iterable[Path]) -> list[Path]:
    """List the fewest paths that cover all that now exists `within` these, except what is hidden."""
    above = {parent for path in hidden for parent in path.parents}
    found = []
    ahead = list(within)
    while ahead:
        path = ahead.pop()
        if path in above:
            with suppress(OSError):
                ahead += path.iterdir()
        elif path not in hidden:
            found.append(path)
    return found


def _is_device_or_stream(file: Path) -> bool:
    """Whether a path is one such as /dev/null or /dev/stdout, which holds nothing and which servers need."""
    return file.parent in (Path("/dev"), Path("/dev/fd")) or file.is_relative_to("/proc")


def _is_copy(name: str, originals: Collection[str]) -> bool:
    copy = COPY.fullmatch(name)
    if copy is None:
        return False
    original = copy["original"]
    return original in originals or (original[0] in ".#" and original[1:] in originals)


def _target_of(link: Path) -> Path | None:
    try:
        return link.readlink()
    except OSError:
        return None
