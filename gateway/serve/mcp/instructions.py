"""The `instructions` of the handshake, which hosts put into the model's prompt."""

from gateway.catalog import Catalog
from gateway.core import CallerView
from gateway.search.render import clip
from gateway.search.replies import LOADING

MAX_LENGTH = 2000
"""Characters. Claude Code may cut at 2,048. Codex shows only the first 250, so the servers' names come first."""
MAX_NAMES = 400
MIN_GUIDANCE = 100
"""Less of a server's own instructions would say nothing."""
_SEARCH = "Most tools are not listed. Find them with search_tools, and call them with call_tool. Servers: {names}."
_FULL = "Find tools with this server's search_tools first. Servers: {names}.\n" + LOADING
_MORE_GUIDANCE = "Before you use a server whose instructions are cut or missing here, search with `server` alone."


async def instructions_for(view: CallerView, lists_all_tools: bool) -> str:
    """How to find a tool, and where all tools are listed, what the servers are for. It waits for no server."""
    names = clip(", ".join(view.bindings), MAX_NAMES) or "none"
    paragraphs = [(_FULL if lists_all_tools else _SEARCH).format(names=names)]
    if not (lists_all_tools or view.has_host_rules):
        return paragraphs[0]
    for binding in list(view.bindings.values()):
        await binding.source.wait_for_cache()
    catalog = await view.catalog(waiting_for=())
    if view.notices:
        paragraphs.append(clip(" ".join(["If it matters to the task, tell the user:", *view.notices]), MAX_LENGTH // 3))
    if lists_all_tools:
        paragraphs += _about_servers(catalog, MAX_LENGTH - _length(paragraphs))
    return clip("\n".join(paragraphs), MAX_LENGTH)


def _about_servers(catalog: Catalog, room: int) -> list[str]:
    """The overview, if it says more than the names, and the servers' own instructions. Each may take half the room."""
    server_catalogs = [
        server_catalog
        for server_catalog in catalog.servers.values()
        if server_catalog.tools and server_catalog.instructions
    ]
    guidance = [
        f"Instructions of {server_catalog.server}: {server_catalog.instructions}" for server_catalog in server_catalogs
    ]
    overview = []
    if catalog.servers and catalog.overview != "; ".join(catalog.servers):
        share = max(room // 2, room - _length(guidance), MIN_GUIDANCE)
        overview = [clip(f"Overview: {catalog.overview}", share - 1)]
    room -= _length(overview)
    if _length(guidance) <= room:
        return [*overview, *guidance]
    return [*overview, _MORE_GUIDANCE, *_shortened(guidance, room - _length([_MORE_GUIDANCE]))]


def _shortened(texts: list[str], room: int) -> list[str]:
    """The texts within `room`: the longest are cut to one length, and if that is too short, the last are left out."""
    texts = texts[: max(room, 0) // (MIN_GUIDANCE + 1)]
    for length in range(room, MIN_GUIDANCE, -10):
        if _length(cut := [clip(text, length) for text in texts]) <= room:
            return cut
    return [clip(text, MIN_GUIDANCE) for text in texts]


def _length(lines: list[str]) -> int:
    return sum(len(line) + 1 for line in lines)
