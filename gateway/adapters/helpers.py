"""The gateway's own tools."""

from gateway.catalog.arguments import unquoted
from gateway.core import Team
from gateway.errors import CallError
from gateway.values import Json

READ_RESULT_TOOL: Json = {
    "name": "read_result",
    "description": "Read more of a result that was cut: a page from an offset, or the lines that match a pattern.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "id": {"type": "string"},
            "offset": {"type": "integer", "minimum": 0},
            "pattern": {"type": "string", "description": "A case-insensitive Python regex"},
        },
        "required": ["id"],
    },
}


async def read_result(team: Team, arguments: Json) -> Json:
    result_id, pattern = arguments.get("id"), arguments.get("pattern") or None
    offset = unquoted(arguments.get("offset") or 0)
    if not isinstance(result_id, str) or not isinstance(offset, int) or not isinstance(pattern, str | None):
        raise CallError("Give `id` as the cut result gave it, and a whole number as `offset` or a text as `pattern`.")
    return await team.results.read(result_id, offset, pattern)
