"""The hits of a search, before they are put into any protocol's reply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING

from gateway.catalog import Catalog, Tool
from gateway.search.request import SearchRequest
from gateway.util.values import Json

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LEARNT = "learnt"
"""The part of a score that a team's use has added."""


@dataclass(frozen=True)
class Hit:
    tool: Tool
    score: float = 0.0
    """Comparable within one query only."""
    parts: Mapping[str, float] = field(default_factory=dict)
    """What each signal added to the score."""
    matched: tuple[str, ...] = ()
    """The stems that query and tool share, or the text that a pattern matched."""
    is_weak: bool = False
    """Whether the tool probably does not do what the query asks."""


@dataclass(frozen=True, eq=False)
class EncodedQuery:
    """A query as it was ranked, so that search can learn from it."""

    text: str
    model: str = ""
    """The identity of the model that made `vector`."""
    vector: "NDArray[np.float32] | None" = None
    """None if the query was ranked by words alone."""


@dataclass(frozen=True)
class Ranking:
    """The hits of one query, the best first."""

    encoded: EncodedQuery
    hits: Sequence[Hit]

    @property
    def query(self) -> str:
        return self.encoded.text

    @property
    def is_weak(self) -> bool:
        return all(hit.is_weak for hit in self.hits)

    @property
    def lead(self) -> float | None:
        """The share of its score by which the first hit is ahead, apart from what was learnt.

        0 if it is weak or has no second. None if it is first only through what was learnt.
        """
        if len(self.hits) < 2:
            return 0
        first, *others = (hit.score - hit.parts.get(LEARNT, 0) for hit in self.hits)
        if first < max(others):
            return None
        return 0 if self.hits[0].is_weak or first <= 0 else 1 - max(others) / first


@dataclass(frozen=True)
class SearchResult:
    request: SearchRequest
    catalog: Catalog
    hits: tuple[Hit, ...]
    """The best first."""
    entries: list[Json]
    """The hits as a reply shows them."""
    total: int
    """How many tools a pattern or listing has before `limit` cuts it. For queries, the number of hits."""
    rankings: Sequence[Ranking] = ()
    """One for each query."""
    pending: tuple[str, ...] = ()
    """What is still on its way, and could change the answer."""
    unavailable: Mapping[str, str] = field(default_factory=dict)
    """The reason for each server that is down."""

    @property
    def is_weak(self) -> bool:
        """Whether there are hits, and all are weak."""
        return bool(self.hits) and all(hit.is_weak for hit in self.hits)


def interleave(rankings: Sequence[Ranking]) -> list[Hit]:
    """Return every query's first hit, then every second, and so on. Each tool comes once, as its strongest hit."""
    hits: dict[str, Hit] = {}
    for same_rank in zip_longest(*(ranking.hits for ranking in rankings)):
        for hit in filter(None, same_rank):
            earlier = hits.get(hit.tool.name)
            if earlier is None or (earlier.is_weak and not hit.is_weak):
                hits[hit.tool.name] = hit
    return list(hits.values())
