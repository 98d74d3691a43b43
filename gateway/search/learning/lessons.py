"""What a successful call says about the search that led to it."""

from dataclasses import dataclass

from gateway.catalog import Tool
from gateway.identity import Caller
from gateway.search.result import EncodedQuery


@dataclass(frozen=True)
class Lesson:
    caller: Caller
    query: EncodedQuery
    tool: Tool
    retried_as: EncodedQuery | None = None
    """The later query that found the tool, if this one may have been after something else."""
    lead: float | None = 0
    """If the tool was first on its own merits, by what share of its score. None if it was not."""
    is_withdrawal: bool = False
    """Whether it takes back an earlier lesson with the same fields."""

    @property
    def key(self) -> str:
        """Names the association that it adds to."""
        return f"{self.caller.id}/{self.tool.name}"
