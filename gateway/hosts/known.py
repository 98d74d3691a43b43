"""The hosts, where they keep their servers, and how they differ."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path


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
        Host("claude-desktop", "Claude Desktop", desktop),
        Host("claude-code", "Claude Code", code, project_file=".mcp.json", searches=True, reference="${%s}"),
        Host("cursor", "Cursor", home / ".cursor/mcp.json", project_file=".cursor/mcp.json", reference="${env:%s}"),
        Host("vscode", "VS Code", apps / "Code/User/mcp.json", "servers", ".vscode/mcp.json", reference="${env:%s}"),
        Host("codex", "Codex", codex, "mcp_servers", ".codex/config.toml", searches=True),
    )
    return {host.name: host for host in hosts}


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).absolute()
