"""The part `learnt` of a tool's score.

It is never negative, so no lesson lowers a tool's own score. And in one search, a caller's lessons lift only one tool
besides the one that is first anyway. So whatever one caller does, the first hit stays among the first two.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from gateway.catalog import Tool
from gateway.search.learning.associations import (
    WORD_DIMENSIONS,
    Association,
    VectorSum,
    description_of,
    share_left,
    word_vector,
)
from gateway.search.ranking.index import Boost
from gateway.search.ranking.postings import Mask, Scores
from gateway.search.ranking.vectors import Embeddings, Vectors
from gateway.search.text.query import Query

PULL = 0.15
"""How far one query moves a tool's unit vector."""
COUNT_POWER = 0.3
"""Several queries move it by their sum, divided by their count to this power."""
MAX_PULL = 2
MEANING_WEIGHT = 1.8
MAX_WORD_COUNT = 2
"""Shared words count once for each earlier query, up to this many."""
MIN_SHARED_WORDS = 0.15
"""The cosine of word vectors that chance alone can give."""
RIVAL_SHARE = 0.6
"""Earlier queries count only once they are this near to the query, as a share of how near the best tool is.

Otherwise "list issues" would lift its tool for "create issue" too.
"""
FULL_SHARE = 1.2
"""From this share on, they count in full."""
RIVAL_NAME_SHARE = 0.85
"""As `RIVAL_SHARE`, but for words, of which the first hit's name is the measure."""
NEXT_CALLER = 1 / 3
"""Where several callers lift one tool, each counts for this share of the one before."""


class Scale(NamedTuple):
    """Amounts in the unit of one ranker's scores."""

    words: float
    """What a query gains that has the very words of one earlier query."""
    shown: float
    """A smaller gain is left out."""
    listed: float
    """From this gain on, a tool is listed even if nothing else speaks for it."""
    sure: float
    """From this gain on, a hit is not weak."""


HYBRID = Scale(words=1, shown=0.05, listed=1.2, sure=2.8)
BM25 = Scale(words=10, shown=0.5, listed=3.5, sure=7)


class Booster:
    """A team's associations as arrays, for the tools of one index. Several threads may use it at once."""

    def __init__(self, associations: Sequence[Association], tools: Sequence[Tool], now: float) -> None:
        row_of = {tool.name: row for row, tool in enumerate(tools)}
        self._tools = tools
        self._description_at = cache(lambda row: description_of(tools[row]))
        self._associations = [one for one in associations if one.tool in row_of]
        self._rows = np.array([row_of[one.tool] for one in self._associations], np.intp)
        self._left = share_left(now - np.array([one.updated_at for one in self._associations]))
        words = [one.words for one in self._associations]
        self._words = _matrix(words, WORD_DIMENSIONS)
        self._word_lengths = np.maximum(np.sqrt(np.vecdot(self._words, self._words)), 1e-9)
        self._word_strengths = np.minimum(self._counts(words), MAX_WORD_COUNT)
        self._pulls: _Pulls | None = None

    def boost(self, query: Query, embeddings: Embeddings | None, scores: Scores, is_listed: Mask) -> Boost:
        """Return what is to be added to the other signals' `scores`, in which tools of other servers are -inf."""
        scale = HYBRID if embeddings else BM25
        first = int(np.where(is_listed, scores, -np.inf).argmax()) if is_listed.any() else None
        gains = scale.words * self._shared_words(query, first)
        if embeddings:
            gains += MEANING_WEIGHT * self._nearer_meaning(embeddings)
        gains[gains < np.where(is_listed[self._rows], scale.shown, scale.listed)] = 0
        added = np.zeros(len(scores))
        for row, callers_gains in self._chosen(gains, scores, first).items():
            added[row] = sum(gain * NEXT_CALLER**place for place, gain in enumerate(callers_gains))
        return Boost(added, is_sure=added >= scale.sure)

    def _chosen(self, gains: Scores, scores: Scores, first: int | None) -> dict[int, list[float]]:
        """Return the gains that count, by row, the largest first: those of `first`, and each caller's best other."""
        candidates = np.flatnonzero(gains)
        boosted = scores[self._rows[candidates]] + gains[candidates]
        chosen = defaultdict(list)
        users = set()
        for index in candidates[np.argsort(-boosted, kind="stable")].tolist():
            row = int(self._rows[index])
            association = self._associations[index]
            has_turn = row == first or association.user not in users
            if has_turn and scores[row] > -np.inf and association.is_about(self._description_at(row)):
                chosen[row].append(float(gains[index]))
                if row != first:
                    users.add(association.user)
        return {row: sorted(each, reverse=True) for row, each in chosen.items()}

    def _shared_words(self, query: Query, first: int | None) -> Scores:
        """Return how far the query has the earlier ones' words, beyond the first hit's name, times their count."""
        words = word_vector(query.written)
        least = MIN_SHARED_WORDS
        if first is not None:
            names = self._tools[first].name, self._tools[first].own_name
            least = max(least, *(RIVAL_NAME_SHARE * float(words @ word_vector(name)) for name in names))
        cosines = np.vecdot(self._words, words) / self._word_lengths
        return np.asarray(self._word_strengths * np.maximum(cosines - least, 0) / (1 - least))

    def _nearer_meaning(self, embeddings: Embeddings) -> Scores:
        """Return by how much each pulled tool is nearer to the query, in deviations of all tools' similarities."""
        pulls = self._pulls = self._pulls or self._pulls_in(embeddings)
        similarities = embeddings.similarities
        before = similarities[self._rows]
        products = np.vecdot(pulls.sums, embeddings.query)
        nearness = products / pulls.sum_lengths / max(float(similarities.max()), 0.01)
        trust = np.clip((nearness - RIVAL_SHARE) / (FULL_SHARE - RIVAL_SHARE), 0, 1)
        after = (before + pulls.factors * products) / pulls.lengths
        return np.asarray(trust * np.maximum(after - before, 0) / embeddings.deviation)

    def _pulls_in(self, embeddings: Embeddings) -> "_Pulls":
        meanings = [one.meaning if one.model == embeddings.model else VectorSum() for one in self._associations]
        sums = _matrix(meanings, len(embeddings.query))
        sum_lengths = np.maximum(np.sqrt(np.vecdot(sums, sums)), 1e-9)
        factors = PULL * self._left / np.maximum(self._counts(meanings), 1) ** COUNT_POWER
        factors = np.minimum(factors, MAX_PULL / sum_lengths)
        pulled = embeddings.tool_vectors(self._rows) + factors[:, None].astype(np.float32) * sums
        return _Pulls(sums, sum_lengths, factors, np.sqrt(np.vecdot(pulled, pulled)))

    def _counts(self, sums: Sequence[VectorSum]) -> Scores:
        return np.asarray(self._left * np.array([each.count for each in sums]))


class _Pulls(NamedTuple):
    """For each association, the tool's vector becomes `(vector + factor * sum) / length`."""

    sums: Vectors
    sum_lengths: Scores
    factors: Scores
    lengths: Scores


def _matrix(sums: Sequence[VectorSum], dimensions: int) -> Vectors:
    """Stack the sums. An empty one, or one of another size, is a row of zeros."""
    zeros = bytes(4 * dimensions)
    data = b"".join(each.data if len(each.data) == len(zeros) else zeros for each in sums)
    return np.frombuffer(data, "<f4").reshape(len(sums), dimensions)
