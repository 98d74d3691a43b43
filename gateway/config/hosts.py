"""The hosts, where they keep their servers, and how they differ."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from gateway.address import SURFACES
from gateway.values import Json

OWN_NAME = "toolsift"
"""That of our entry in a host."""
CODEX_TIMEOUTS = {"startup_timeout_sec": 60, "tool_timeout_sec": 3600}
"""Codex's own limits are shorter than a server's may be, and the gateway enforces each server's."""


@dataclass(frozen=True)
class Host:
    name: str
    title: str
    file: Path
    """The user's own config, as opposed to a project's."""
    section: str = "mcpServers"
    project_file: str | None = None
    searches: bool = False
    """Whether it defers and searches tools by itself, and so is best given all of them."""
    reference: str | None = None
    """How its config names a variable, if it fills any in."""
    takes_urls: bool = True
    """Otherwise it starts only commands."""

    @property
    def surface(self) -> str:
        return SURFACES["full" if self.searches else "search"]

    def entry_to_start(self, command: Json) -> Json:
        return self._in_dialect("stdio", command)

    def entry_to_reach(self, url: str, token_env: str | None) -> Json:
        entry: Json = {"url": url}
        if token_env and self.reference:
            entry["headers"] = {"Authorization": f"Bearer {self.reference % token_env}"}
        elif token_env:
            entry["bearer_token_env_var"] = token_env
        return self._in_dialect("http", entry)

    def _in_dialect(self, transport: str, entry: Json) -> Json:
        if self.name == "codex":
            return entry | CODEX_TIMEOUTS
        return {"type": transport} | entry if self.name in ("claude-code", "vscode") else entry


def known_hosts(platform: str = sys.platform) -> dict[str, Host]:
    home = Path.home()
    apps = {
        "darwin": home / "Library/Application Support",
        "win32": _folder("APPDATA", home / "AppData/Roaming"),
    }.get(platform, _folder("XDG_CONFIG_HOME", home / ".config"))
    # Windows gives an app from its Store a private copy of APPDATA.
    packaged = _folder("LOCALAPPDATA", home / "AppData/Local").glob("Packages/Claude_*/LocalCache/Roaming/Claude")
    desktop = min(packaged, default=apps / "Claude") / "claude_desktop_config.json"
    code = _folder("CLAUDE_CONFIG_DIR", home) / ".claude.json"
    codex = _folder("CODEX_HOME", home / ".codex") / "config.toml"
    hosts = (
        Host("claude-desktop", "Claude Desktop", desktop, takes_urls=False),
        Host("claude-code", "Claude Code", code, project_file=".mcp.json", searches=True, reference="${%s}"),
        Host("cursor", "Cursor", home / ".cursor/mcp.json", project_file=".cursor/mcp.json", reference="${env:%s}"),
        Host("vscode", "VS Code", apps / "Code/User/mcp.json", "servers", ".vscode/mcp.json", reference="${env:%s}"),
        Host("codex", "Codex", codex, "mcp_servers", ".codex/config.toml", searches=True),
    )
    return {host.name: host for host in hosts}


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).absolute()
