"""Reading and writing users' files so that nothing of theirs is lost."""

import itertools
import json
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gateway.config.reading import decode, read_bytes
from gateway.errors import ToolsiftError
from gateway.hosts.json_text import JsonText
from gateway.hosts.toml_text import TomlText

HostText = JsonText | TomlText

MAX_HOST_BYTES = 256 * 2**20
"""Claude Code keeps its history in the same file as its servers."""
PRIVATE = 0o600


@dataclass(frozen=True)
class HostFile:
    path: Path
    data: bytes | None
    """None if there is no such file."""
    content: HostText

    @classmethod
    def read(cls, path: Path, section: str) -> Self:
        data = read_bytes(path, MAX_HOST_BYTES) if os.path.exists(path) else None  # noqa: PTH110 - never raises
        kind = TomlText if path.suffix == ".toml" else JsonText
        return cls(path, data, kind(path, section, decode(data or b"", path)))

    def encode(self, content: HostText) -> bytes:
        return content.text.encode(json.detect_encoding(self.data or b""))

    def replace(self, data: bytes | None, is_secret: bool = False) -> None:
        if self.data is not None and not os.access(self.path, os.W_OK):
            raise ToolsiftError(f"{self.path} is read-only. Make it writable, and try again.")
        if (None if not self.path.exists() else read_bytes(self.path, MAX_HOST_BYTES)) != self.data:
            raise ToolsiftError(f"{self.path} has just changed, and was left alone. Close the app, and try again.")
        if data is None:
            with _writing(self.path):
                self.path.resolve().unlink()
        else:
            write(
                self.path, data, PRIVATE if is_secret or self.data is None else stat.S_IMODE(self.path.stat().st_mode)
            )


def write(path: Path, data: bytes, mode: int = PRIVATE) -> None:
    """Whole or not at all. A link, as into a folder of dotfiles, stays a link."""
    with _writing(path):
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".toolsift-") as folder:
            with (draft := Path(folder, "draft")).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.chmod(mode)
            draft.replace(target)


def back_up(path: Path) -> Path:
    """Beside the file, private, and never over an earlier backup."""
    stamp = time.strftime("%Y%m%d-%H%M%S")
    names = (f"{path.name}.toolsift-{stamp}{f'-{number}' * (number > 1)}.bak" for number in itertools.count(1))
    backup = next(candidate for candidate in map(path.with_name, names) if not candidate.exists())
    write(backup, read_bytes(path, MAX_HOST_BYTES))
    return backup


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolsiftError(f"Cannot write {path}: {error.strerror}.") from None
