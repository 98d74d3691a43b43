"""What `install` did to a host's file, kept so that it can be undone."""

from pathlib import Path
from typing import Self

import msgspec
from platformdirs import user_state_path

from gateway.config.reading import read_bytes
from gateway.errors import ToolsiftError
from gateway.hosts.files import HostText, write
from gateway.hosts.known import Host
from gateway.values import digest


class Receipt(msgspec.Struct):
    version: int = 1
    taken: dict[str, str] = {}
    """The text of each entry that was taken out."""
    backup: str | None = None
    """The file as it was before the first install. None if there was none."""
    written: str | None = None
    """The hash of what was last written, as long as nothing but `install` has changed the file."""

    @classmethod
    def of(cls, host: Host) -> Self | None:
        if not (path := _path(host)).exists():
            return None
        try:
            return msgspec.json.decode(read_bytes(path), type=cls)
        except msgspec.MsgspecError:
            raise ToolsiftError(
                f"{path} is damaged. Delete it. The backups beside {host.file} have its servers."
            ) from None

    def put_back(self, content: HostText) -> HostText:
        """A name that the user has given to another server since then stays theirs."""
        for name, source in self.taken.items():
            if name not in content.servers:
                content = content.with_source(name, source)
        return content


def keep(host: Host, receipt: Receipt | None) -> None:
    if receipt:
        write(_path(host), msgspec.json.format(msgspec.json.encode(receipt)))
    else:
        _path(host).unlink(missing_ok=True)


def _path(host: Host) -> Path:
    """Not in a config's `state_dir`: undoing must work when that config is gone."""
    return user_state_path("toolsift") / "hosts" / f"{host.name}-{digest(str(host.file))[:8]}.json"
