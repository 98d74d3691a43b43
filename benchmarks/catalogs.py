"""Catalogs of any size, made of recorded real tools, and servers that replay them."""

import json
import sys
from itertools import count
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"
Servers = dict[str, dict[str, Any]]
"""By key: each server's `description` and `tools`."""


def recorded(*files: Path) -> Servers:
    """By default the 558 tools of 25 real servers."""
    files = files or tuple(sorted((SHARED / "catalogs").glob("*.json")))
    return {key: server for file in files for key, server in json.loads(file.read_bytes())["servers"].items()}


def catalog_of(size: int) -> Servers:
    """The 25 real servers with `size` tools between them.

    Up to 558 tools are their own. The rest are those of other public servers, dealt out in turn. A tool that comes
    round again has a number in its name and description, so that no cache takes it for the same tool.
    """
    servers = recorded()
    tools = [(key, tool) for key, server in servers.items() for tool in server["tools"]]
    others = [tool for server in recorded(SHARED / "large-catalog/catalog.json").values() for tool in server["tools"]]
    keys, taken = list(servers), {(key, tool["name"]) for key, tool in tools}
    for number in count():
        if len(tools) >= size:
            break
        key, tool = keys[number % len(keys)], others[number % len(others)]
        if number >= len(others) or (key, tool["name"]) in taken:
            tool = tool | {"name": f"{tool['name']}_{number}", "description": f"{number}: {tool.get('description')}"}
        tools.append((key, tool))
        taken.add((key, tool["name"]))
    shares = {key: [tool for owner, tool in tools[:size] if owner == key] for key in servers}
    return {key: servers[key] | {"tools": share} for key, share in shares.items() if share}


def replaying(servers: Servers, folder: Path) -> dict[str, dict[str, Any]]:
    """A `servers` section whose servers list these tools. Each gets a file of its own in `folder`, to start quickly."""
    section = {}
    for number, (key, server) in enumerate(servers.items()):
        file = folder / f"server-{number}.json"
        file.write_text(json.dumps({"servers": {key: server}}))
        section[key] = {"command": sys.executable, "args": ["-S", str(SHARED / "tools/replay_server.py"), str(file)]}
    return section
