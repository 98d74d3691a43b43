"""Ranking a catalog's tools for a query. A score is a sum of named parts, so that it can be explained."""

from collections import defaultdict
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from gateway.catalog import Shelf
from gateway.search.fields import about, weighted_terms
from gateway.search.found import Hit
from gateway.search.lexical import Bm25, NameCoverage, Scores
from gateway.search.meaning import Meaning
from gateway.search.pacing import paced
from gateway.search.query import Query
from gateway.search.vocabulary import Vocabulary
from gateway.search.words import terms

EXACT_NAME = 1000.0
"""More than all other parts can add up to."""

_documents: WeakKeyDictionary[Shelf, list[dict[str, float]]] = WeakKeyDictionary()
"""Reading tools is most of a build, and the next catalog mostly has the same shelves."""


class Index:
    """It is built from a team's own shelves, so a tool that the team cannot see has no effect on its scores."""

    def __init__(self, shelves: Sequence[Shelf]) -> None:
        self.tools = [tool for shelf in shelves for tool in shelf.tools.values()]
        self._documents = [document for shelf in shelves for document in _documents_of(shelf)]
        self._bm25 = Bm25(self._documents)
        self._names = NameCoverage([set(terms(tool.own_name)) for tool in paced(self.tools)], self._bm25.idf)
        self.vocabulary = Vocabulary(self._bm25.idf, self.tools)
        self._rows_by_name = defaultdict(set)
        self._rows_by_server = defaultdict(list)
        for row, tool in paced(enumerate(self.tools)):
            self._rows_by_server[tool.server].append(row)
            for name in (tool.name, tool.own_name):
                self._rows_by_name[name.lower()].add(row)

    def search(self, query: Query, limit: int, server: str | None = None, meaning: Meaning | None = None) -> list[Hit]:
        if not self.tools:
            return []
        words, name = self._bm25.scores(query.terms), self._names.scores(query.terms)
        if meaning is None:
            parts = {"words": words, "name": 4 * name}
            is_related = words > 0
        else:
            similarity = meaning.similarities()
            parts = {"meaning": _standout(similarity, 0.02), "words": _standout(words, 0.1) / 4, "name": name / 3}
            is_related = (words > 0) | (similarity >= meaning.least_similarity * 0.6)
            is_related &= similarity.max() >= meaning.least_similarity or self._words_suffice(query, words)
        parts["exact name"] = self._exact_names(query.written)
        rows = np.flatnonzero(is_related | (parts["exact name"] > 0))
        if server is not None:
            rows = rows[np.isin(rows, self._rows_by_server.get(server, []))]
        scores = np.sum(list(parts.values()), axis=0)
        if len(rows) > limit:
            rows = rows[scores[rows] >= np.partition(scores[rows], -limit)[-limit]]
        best = rows[np.argsort(-scores[rows], kind="stable")[:limit]]
        return [self._hit(row, query, parts) for row in paced(best.tolist())]

    def _words_suffice(self, query: Query, words: Scores) -> bool:
        """Whether to trust a match that the encoder cannot see: jargon, or a script that it may not read."""
        matched = query.terms.keys() & self._documents[words.argmax()].keys()
        return len(matched) > (len(query.own_terms) / 2 if query.text.isascii() else 0)

    def _exact_names(self, written: str) -> Scores:
        """The namespaced name goes before servers' own names, and those before the same in other capitals."""
        scores = np.zeros(len(self.tools), np.float32)
        name = written.strip().strip("`'\"")
        if name.lower() not in self._rows_by_name:
            name = name.rpartition("__")[2]  # without a host's own prefix
        for row in self._rows_by_name.get(name.lower(), ()):
            tool = self.tools[row]
            scores[row] = EXACT_NAME * (3 if name == tool.name else 2 if name == tool.own_name else 1)
        return scores

    def _hit(self, row: int, query: Query, parts: dict[str, Scores]) -> Hit:
        own = {signal: float(scores[row]) for signal, scores in parts.items() if scores[row]}
        matched = tuple(term for term in query.terms if term in self._documents[row])
        return Hit(self.tools[row], sum(own.values()), own, matched)


def _documents_of(shelf: Shelf) -> list[dict[str, float]]:
    if shelf not in _documents:
        about_server = terms(about(shelf))
        _documents[shelf] = [weighted_terms(tool, about_server) for tool in paced(shelf.tools.values())]
    return _documents[shelf]


def _standout(scores: Scores, noise: float) -> Scores:
    """Puts signals on one scale. `noise` keeps a trifling lead in a small catalog from looking large."""
    return scores / np.float32(scores.std() + noise)
