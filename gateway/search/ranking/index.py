"""Ranking a catalog's tools for a query. A score is a sum of named parts, so that it can be explained."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from gateway.catalog import ServerCatalog
from gateway.search.ranking.corpus import Corpus
from gateway.search.ranking.postings import Mask, Scores
from gateway.search.ranking.segment import IndexSegment
from gateway.search.ranking.signals import WEIGHTS
from gateway.search.ranking.vectors import Embeddings
from gateway.search.result import LEARNT, Hit
from gateway.search.text.parser import QueryParser
from gateway.search.text.query import Query
from gateway.util.pacing import paced


class Boost(NamedTuple):
    """What a team's use adds to each tool's score. A tool that gains is listed."""

    scores: Scores
    is_sure: Mask
    """The tools that gain so much that they are no weak hits."""


BoostFor = Callable[[Query, Embeddings | None, Scores, Mask], Boost]
"""Is given the sum of the signals, with -inf for the tools that are not asked for, and which tools are listed."""


class Index:
    """The search index of one catalog. A tool that a team cannot see is not in it, and has no effect on scores."""

    def __init__(self, servers: Sequence[ServerCatalog], segments: Sequence[IndexSegment]) -> None:
        self.tools = [tool for server in servers for tool in server.tools.values()]
        self.fingerprints = [segment.fingerprints for segment in segments]
        """A list for each server."""
        corpus = Corpus(self.tools, segments)
        self.parser = QueryParser(corpus.words, self.tools)
        self._words = corpus.words
        self._signals = [(signal(corpus), weight) for signal, weight in WEIGHTS.items()]
        spans = pairwise(accumulate((len(server.tools) for server in servers), initial=0))
        self._spans = {server.server: span for server, span in zip(servers, spans, strict=True)}

    def search(
        self,
        query: Query,
        limit: int,
        server: str | None = None,
        embeddings: Embeddings | None = None,
        boost_for: BoostFor | None = None,
    ) -> list[Hit]:
        """Return the best tools first, of one server if it is given. Without `embeddings`, rank by words alone."""
        if not self.tools:
            return []
        parts, is_listed, is_strong = self._score(query, embeddings)
        first, end = (0, len(self.tools)) if server is None else self._spans[server]
        scores = sum(parts.values(), np.zeros(len(self.tools)))
        scores[:first] = scores[end:] = -np.inf
        if boost := boost_for and boost_for(query, embeddings, scores, is_listed):
            parts[LEARNT] = boost.scores
            scores += boost.scores
            is_listed |= boost.scores > 0
            is_strong |= boost.is_sure
        rows = first + np.flatnonzero(is_listed[first:end])
        if len(rows) > limit:
            rows = rows[scores[rows] >= np.partition(scores[rows], -limit)[-limit]]
        best = rows[np.argsort(-scores[rows], kind="stable")[:limit]]
        masks = {term: self._words.mask(term) for term in query.terms}
        return [self._hit(row, parts, masks, is_weak=not is_strong[row]) for row in paced(best.tolist())]

    def _score(self, query: Query, embeddings: Embeddings | None) -> tuple[dict[str, Scores], Mask, Mask]:
        """Return each signal's weighted scores, which tools are to be listed, and which are strong hits."""
        parts: dict[str, Scores] = {}
        matches = np.zeros(len(self.tools), np.bool_)
        related = np.zeros(len(self.tools), np.bool_)
        confidence = np.zeros(len(self.tools))
        has_answer = False
        for signal, weights in self._signals:
            if weight := weights.hybrid if embeddings else weights.bm25:
                evidence = signal.score(query, embeddings)
                parts[signal.name] = weight * evidence.scores
                matches |= evidence.matches
                related |= evidence.related
                has_answer |= evidence.has_answer
                confidence += evidence.confidence
        if has_answer:
            matches |= related
        return parts, matches, confidence >= 1

    def _hit(self, row: int, parts: dict[str, Scores], masks: dict[str, Mask], is_weak: bool) -> Hit:
        own = {signal: float(scores[row]) for signal, scores in parts.items() if scores[row]}
        matched = tuple(term for term, mask in masks.items() if mask[row])
        return Hit(self.tools[row], sum(own.values()), own, matched, is_weak)
