"""Ranking a catalog's tools for a query. A score is a sum of named parts, so that it can be explained."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gateway.catalog import Shelf
from gateway.search.found import Hit
from gateway.search.lexical import Bm25, NameCoverage, Scores
from gateway.search.meaning import Meaning
from gateway.search.pacing import paced
from gateway.search.query import Query
from gateway.search.reading import Reading
from gateway.search.vocabulary import SYNONYM_WEIGHT, Vocabulary

Parts = dict[str, Scores]
Mask = NDArray[np.bool_]

EXACT_NAME = 10_000.0
"""More than all other parts can add up to."""


class Index:
    """It is built from a team's own shelves, so a tool that the team cannot see has no effect on its scores."""

    def __init__(self, shelves: Sequence[Shelf], readings: Sequence[Reading]) -> None:
        self.tools = [tool for shelf in shelves for tool in shelf.tools.values()]
        self.fingerprints = [fingerprint for reading in readings for fingerprint in reading.fingerprints]
        self._documents = [document for reading in readings for document in reading.documents]
        self._bm25 = Bm25(self._documents)
        self._names = NameCoverage([name for reading in readings for name in reading.name_terms], self._bm25.idf)
        # Both signals favour terse tools a little, which are the right ones no more often.
        self._detail = np.log1p(np.minimum(self._bm25.doc_len, 300))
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
        parts, is_related = self._by_words_and_meaning(query, meaning) if meaning else self._by_words(query)
        parts["exact name"] = self._exact_names(query.written)
        rows = np.flatnonzero(is_related | (parts["exact name"] > 0))
        if server is not None:
            rows = rows[np.isin(rows, self._rows_by_server.get(server, []))]
        scores = sum(parts.values(), np.zeros(len(self.tools)))
        if len(rows) > limit:
            rows = rows[scores[rows] >= np.partition(scores[rows], -limit)[-limit]]
        best = rows[np.argsort(-scores[rows], kind="stable")[:limit]]
        return [self._hit(row, query, parts) for row in paced(best.tolist())]

    def _by_words(self, query: Query) -> tuple[Parts, Mask]:
        words = self._bm25.scores(query.terms)
        return {"words": words, "name": 3 * self._names.scores(query.terms), "detail": 0.7 * self._detail}, words > 0

    def _by_words_and_meaning(self, query: Query, meaning: Meaning) -> tuple[Parts, Mask]:
        words, similarity = self._bm25.scores(query.terms), meaning.similarities()
        parts = {
            "meaning": _standout(similarity, noise=0.02),
            "words": 0.2 * _standout(words, noise=0.1),
            "name": 0.6 * self._names.scores(query.terms),
            "detail": 0.2 * self._detail,
        }
        has_answer = similarity.max() >= meaning.least_similarity or self._words_suffice(query, int(words.argmax()))
        return parts, has_answer & ((words > 0) | (similarity >= 0.6 * meaning.least_similarity))

    def _words_suffice(self, query: Query, row: int) -> bool:
        """Whether to trust a match that the encoder cannot see: jargon, or a script that it may not read."""
        matched = sum(
            weight for term, weight in query.terms.items() if weight > SYNONYM_WEIGHT and term in self._documents[row]
        )
        return matched > (query.length / 2 if query.text.isascii() else 0)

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

    def _hit(self, row: int, query: Query, parts: Parts) -> Hit:
        own = {signal: float(scores[row]) for signal, scores in parts.items() if scores[row]}
        matched = tuple(term for term in query.terms if term in self._documents[row])
        return Hit(self.tools[row], sum(own.values()), own, matched)


def _standout(scores: Scores, noise: float) -> Scores:
    """Puts signals on one scale. `noise` keeps a trifling lead in a small catalog from looking large."""
    return scores / float(scores.std() + noise)
