"""What `install` tells the gateway that a host starts."""

import os
from contextlib import suppress
from typing import Self

import msgspec

from gateway.config import Config
from gateway.config.hosts import known_hosts
from gateway.errors import ConfigError

VARIABLE = "TOOLSIFT_INSTALLED"


class Installation(msgspec.Struct, omit_defaults=True):
    """The value of `VARIABLE` in our entry."""

    host: str
    names: dict[str, list[str]] = {}
    """The host's names for each server of the config that it had."""
    similar: dict[str, list[str]] = {}
    """For a server that the host did not have, its names for those that run the same program or address."""
    withheld: list[str] = []
    """The servers that would be a way round the settings of a similar entry."""
    forwarded: list[str] = []
    """The variables that our entry asks for by name. They stay private if their server leaves the config."""
    only_these: bool = False
    """Set if our entry runs calls unasked, which the user allowed only for these servers."""

    @classmethod
    def from_environment(cls) -> Self | None:
        if not (text := os.environ.get(VARIABLE)):
            return None
        with suppress(msgspec.MsgspecError):
            if (installation := msgspec.json.decode(text, type=cls)).host in known_hosts():
                return installation
        raise ConfigError(f"{VARIABLE} in the host's entry for toolsift is damaged. Run `toolsift install` again.")

    def names_of(self, key: str, config: Config) -> list[str]:
        """What the host's rules may call a server.

        If a key has been renamed since, any server that `install` did not see may be that one.
        """
        lost = [name for old, names in self.names.items() if old not in config.settings.servers for name in names]
        return list(self.names.get(key) or [key, *lost])
