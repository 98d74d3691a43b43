"""Ranking a catalog's tools for a query."""

from collections import Counter

import numpy as np
from rank_bm25 import BM25Plus

from gateway.catalog import Catalog, Shelf
from gateway.search.fields import Arguments
from gateway.search.found import Hit
from gateway.search.words import terms


class Index:
    def __init__(self, catalog: Catalog) -> None:
        self._tools = list(catalog.tools.values())
        texts = [[tool.name, tool.name, tool.description, *Arguments.of(tool).names] for tool in self._tools]
        self._bm25 = BM25Plus([terms(" ".join(text)) for text in texts] or [[""]], delta=0)

    def search(self, query: str, shelf: Shelf | None, limit: int) -> list[Hit]:
        scores = self._bm25.get_scores(list(Counter(terms(query))))
        scores = scores[: len(self._tools)] + np.array([1000 * (tool.name == query) for tool in self._tools])
        hits = [Hit(self._tools[row], float(scores[row])) for row in np.argsort(-scores) if scores[row] > 0]
        return [hit for hit in hits if not shelf or hit.tool.server == shelf.server][:limit]
