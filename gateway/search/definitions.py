"""The search tool, as a model sees it."""

from gateway.search.request import DEFAULT_LIMIT, MAX_LIMIT, MAX_PATTERN, MAX_QUERY
from gateway.values import Json

_GUIDE = (
    "Find tools that are not listed here. Search before you say that something cannot be done. "
    "Describe one action as a tool's documentation would, in a few English words, with the service if you know it: "
    '"github create issue", "run sql query". Leave out the values you will pass, and search once for each step of a '
    "task. The best hits come with their schemas, ready to call."
)


def search_tool(overview: str) -> Json:
    return {
        "name": "search_tools",
        "description": f"{_GUIDE}\nServers: {overview}",
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "maxLength": MAX_QUERY, "description": "An action, or a tool's name"},
                "pattern": {
                    "type": "string",
                    "maxLength": MAX_PATTERN,
                    "description": "In place of query: a case-insensitive Python regex",
                },
                "server": {"type": "string", "description": "Search only this server; alone, lists its tools"},
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT},
            },
        },
        "annotations": {"readOnlyHint": True},
    }
