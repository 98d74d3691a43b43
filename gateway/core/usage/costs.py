"""What definitions cost in a model's context, and what searching saves."""

from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

from gateway.catalog import Catalog, Shelf
from gateway.core.usage.counts import Period
from gateway.search.definitions import own_tools
from gateway.values import Json, estimated_tokens

METHOD = (
    "Tokens are estimated as one for every four bytes of compact JSON, with today's catalog. Each call that a search "
    "led to counts as one model request that carried the listed tools in place of all tools. Each search costs one "
    "more request with the listed tools, and its reply."
)

_by_shelf: WeakKeyDictionary[Shelf, dict[str, int]] = WeakKeyDictionary()


def tokens_by_tool(shelf: Shelf) -> dict[str, int]:
    """Of what a model reads of each tool: its name, description and input schema."""
    if shelf not in _by_shelf:
        _by_shelf[shelf] = {
            name: _tokens(name, tool.description, tool.input_schema) for name, tool in shelf.tools.items()
        }
    return _by_shelf[shelf]


@dataclass(frozen=True)
class Costs:
    """Tokens in each model request."""

    all_tools: int
    listed: int
    """The gateway's own tools and the pinned ones."""

    @classmethod
    def of(cls, catalog: Catalog) -> Self:
        own = own_tools(catalog.overview)
        pinned = sum(tokens_by_tool(catalog.shelves[tool.server])[tool.name] for tool in catalog.pinned)
        return cls(
            all_tools=sum(sum(tokens_by_tool(shelf).values()) for shelf in catalog.shelves.values()),
            listed=pinned + sum(_tokens(tool["name"], tool["description"], tool["inputSchema"]) for tool in own),
        )

    def kept_out(self, period: Period) -> int:
        return period.reached * (self.all_tools - self.listed)

    def spent(self, period: Period) -> int:
        return period.searches * self.listed + period.reply_tokens

    def saved(self, period: Period) -> int:
        """Negative where searching costs more than listing everything would."""
        return self.kept_out(period) - self.spent(period)


def _tokens(name: str, description: str, schema: Json) -> int:
    return estimated_tokens({"name": name, "description": description, "input_schema": schema})
